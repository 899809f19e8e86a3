#pragma once

#include "func/context.h"
#include "sls/document.h"

namespace brine {

// In a job's memo: what each file and source gave, in the order of merging. It is kept only for pillar.explain.
class PillarHistory {
 public:
  void start() { contributions_.emplace(); }
  // `origin` stands where the document has no lines to point to.
  void add(std::string origin, const Document& document);
  // Ends the recording, and tells how the value at a path of keys came about.
  Dict explain(const Context& context, const Value& pillar, const Strings& keys);

  Strings nesting;  // The keys under which includes are putting the file that is being read.

 private:
  struct Contribution {
    std::string origin;
    Document document;
    Strings nesting;
  };

  std::optional<std::vector<Contribution>> contributions_;
};

}  // namespace brine
