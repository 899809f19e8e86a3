#include "cli/printer.h"

#include <fcntl.h>
#include <sysexits.h>

#include "base/log.h"
#include "base/log_control.h"
#include "base/secrets.h"
#include "func/registry.h"
#include "host/files.h"
#include "output/output.h"

namespace brine::cli {
namespace {

int write_to(std::FILE* stream, std::string_view text, int status) {
  log::show_status("");
  const bool written = std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  return written || status != 0 ? status : EX_IOERR;
}

}  // namespace

int print(std::string_view text, int status) { return write_to(stdout, text, status); }
int complain(std::string_view text, int status) { return write_to(stderr, for_output(text) + '\n', status); }

int print_docs(const Value& docs) {
  std::string text;
  for (const auto& [name, doc] : docs.as_dict()) text += fmt::format("{}:\n\n{}\n\n", name, doc);
  return print(text);
}

Printer::Printer(const Dict& options, Context* context) : options_(options), context_(context) {
  // Opened first, so that a path which cannot be written is known before anything has changed.
  if (const Value path = options.get("output_file"); path.truthy()) {
    file_ = host::open_file(str(path),
                            O_WRONLY | O_CREAT | (options.get("output_file_append").truthy() ? O_APPEND : O_TRUNC));
  }
}

std::string Printer::format(const Value& data, std::string_view outputter, int retcode) {
  const std::string function = fmt::format("{}.output", outputter);
  if (const Registered<FunctionDef>* own =
          context_ ? context_->registry.function(*context_, function, Plugin::Output) : nullptr) {
    try {
      CallArgs args{{data}};
      if (own->signature().takes_extra()) args.keywords.set("_retcode", retcode);
      const Value text = context_->call(Plugin::Output, function, std::move(args));
      return text.is_none() ? "" : std::string(trim_right(str(text)));
    } catch (const Error& error) {
      // The job has run, so its result must reach the user in some form.
      log::error("The outputter {} failed, fall back to nested: {}", outputter, error.describe());
      outputter = "nested";
    }
  }
  return output::format(outputter, {data, options_, retcode});
}

int Printer::show(const Value& data, std::string_view outputter, int retcode, int status) {
  const Value chosen = options_.get("output");
  std::string text = format(data, chosen.truthy() ? str(chosen) : outputter, retcode);
  if (!text.empty()) text += '\n';
  if (!file_) return print(text, status);
  host::write_fully(file_, text, str(options_.get("output_file")));
  return status;
}

}  // namespace brine::cli
