#pragma once

#include "func/registry.h"
#include "sls/renderers.h"

namespace brine {

// Everything that one call on a masterless minion needs. Grains and pillar are computed only if it reads them.
class Job {
 public:
  explicit Job(Dict options);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  Context& context() { return context_; }
  // Lets the site's code end in good order. Nothing else needs undoing before the process exits.
  void finish();

 private:
  Registry registry_;
  Renderers renderers_;
  Memo memo_;
  Context context_;
  std::unique_ptr<Extensions> extensions_;
};

}  // namespace brine
