// Functions that read the PKI folders.
#include "config/config_files.h"
#include "fleet/key_folder.h"
#include "func/master.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "net/keys.h"

namespace brine {
namespace {

Value fingerprint_of(const Context& context, const Args& args, std::string_view file) {
  const std::string path = path::join(str(context.option("pki_dir")), file);
  if (!host::exists(path)) return "";
  return net::fingerprint(host::read_file(path),
                          args.optional_text("hash_type").value_or(str(context.option("hash_type"))));
}

// A minion can do so too, for a master whose config lies beside its own.
Value list_minions(Context& context, const Args& /*args*/) {
  const std::string beside = path::join(path::dirname(str(context.option("conf_file"))), "master");
  const fleet::KeyFolder keys(is_on_master(context) ? context.opts.as_dict() : load_master_config(beside, {}));
  if (!host::is_directory(keys.root()))
    fail(Fault::Command, "There is no master on this machine: {} is missing", keys.root());
  Dict groups;
  for (const std::string_view group : {fleet::kAccepted, fleet::kDenied, fleet::kPending, fleet::kRejected})
    groups.set(group, Value::list_of(keys.ids(group)));
  return groups;
}

constexpr Param kAlgorithm = {"hash_type=None", "The algorithm, if not the configured one."};

constexpr FunctionDef kFunctions[] = {
    {"key.finger",
     "The fingerprint of this minion's key.",
     {kAlgorithm},
     [](Context& context, const Args& args) { return fingerprint_of(context, args, "minion.pub"); }},
    {"key.finger_master",
     "That of the master's key, as this minion has it.",
     {kAlgorithm},
     [](Context& context, const Args& args) { return fingerprint_of(context, args, "minion_master.pub"); }},
    {"minion.list", "The minions of the master on this machine, by the state of their keys.", {}, list_minions},
};

}  // namespace

void add_key_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
