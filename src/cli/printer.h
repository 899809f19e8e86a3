#pragma once

#include <cstdio>

#include "func/context.h"
#include "host/descriptor.h"

namespace brine::cli {

// Both return the exit status: `status`, or one that says that the text could not be written.
int print(std::string_view text, int status = 0);
int complain(std::string_view text, int status = 1);

// What sys.doc gives, as text.
int print_docs(const Value& docs);

// Shows data as the output options ask.
class Printer {
 public:
  // With a context, the site's own outputters serve too. `options` must outlive it.
  explicit Printer(const Dict& options, Context* context = nullptr);

  // `outputter` serves unless the user has chosen one.
  int show(const Value& data, std::string_view outputter, int retcode = 0, int status = 0);

 private:
  std::string format(const Value& data, std::string_view outputter, int retcode);

  const Dict& options_;
  Context* context_;
  host::Descriptor file_;
};

}  // namespace brine::cli
