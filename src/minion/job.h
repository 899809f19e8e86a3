#pragma once

#include <set>

#include "func/master.h"
#include "func/registry.h"
#include "sls/renderers.h"

namespace brine {

class RemoteRoots;

// Everything that one call needs. Grains and pillar are computed only if it reads them.
class Job {
 public:
  // With a master, files and pillar come from it. `grains` stand in for this machine's, as when a master compiles a
  // minion's pillar.
  explicit Job(Dict options, std::unique_ptr<Master> master = {}, const Value& grains = {});
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  Context& context() { return context_; }
  Registry& registry() { return registry_; }
  // Lets the site's code end in good order, and notes what was fetched. Nothing else needs doing before the process
  // exits.
  void finish();

 private:
  std::unique_ptr<Master> master_;
  std::shared_ptr<RemoteRoots> remote_files_;
  Registry registry_;
  Renderers renderers_;
  Memo memo_;
  Context context_;
  std::unique_ptr<Extensions> extensions_;
};

// Even if the options say to take files and pillar from this machine.
std::unique_ptr<Master> link_to_master(const Dict& options, const std::optional<std::string>& origin = {});
// The link that the options call for. Null if they say to run without a master.
std::unique_ptr<Master> master_for(const Dict& options, const std::optional<std::string>& origin = {});

struct Result {
  Value returned;
  int retcode = 0;
  std::string outputter = "nested";
  Value unmasked = returned;      // `returned` has its secrets masked.
  std::set<std::string> secrets;  // Those.
  bool is_unmask_asked = false;

  void mask();
};

// Calls an available function for a person, as against a template or a state. `job` has its jid, and what else the
// function may want to know of the request.
Result invoke(Context& context, const std::string& function, CallArgs args, const Dict& job,
              Plugin kind = Plugin::Module);

// The function's description and parameters, for a message.
std::string usage_of(Context& context, const std::string& function);

}  // namespace brine
