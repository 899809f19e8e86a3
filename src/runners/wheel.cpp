#include "runners/wheel.h"

#include <algorithm>

#include "base/utf8.h"
#include "fleet/key_folder.h"
#include "fleet/names.h"
#include "host/path.h"
#include "host/temporary_folder.h"
#include "modules/arguments.h"
#include "net/keys.h"
#include "roots/local_roots.h"
#include "runners/runners.h"
#include "value/masking.h"
#include "value/order.h"

namespace brine {
namespace {

using fleet::kAccepted, fleet::kDenied, fleet::KeyFolder, fleet::kPending, fleet::kRejected;

constexpr std::string_view kOwn = "local";  // The group of the master's own keys.

Dict all_keys(const KeyFolder& keys) {
  Dict groups;
  for (const std::string_view group : fleet::kKeyGroups) groups.set(group, Value::list_of(keys.ids(group)));
  List own{"master.pem", "master.pub"};
  std::erase_if(own, [&](const Value& name) { return !host::exists(path::join(keys.root(), name.as_str())); });
  groups.set(kOwn, std::move(own));
  return groups;
}

// Ids by group, without the groups that have none.
Dict keys_where(const KeyFolder& keys, const std::function<bool(const Value& group, const Value& id)>& is_wanted) {
  Dict found;
  for (const auto& [group, ids] : all_keys(keys)) {
    for (const Value& id : ids.as_list()) {
      if (is_wanted(group, id)) found.ensure(group, List()).as_list().push_back(id);
    }
  }
  return found;
}

bool takes_names(const Args& args) { return args.function().ends_with("_dict"); }

// `match` is globs or, for the functions that end in _dict, exact ids by group.
Dict matching(const KeyFolder& keys, const Args& args, bool with_own = false) {
  if (takes_names(args) && !args["match"].is_dict()) Args::reject("match", "'match' must map groups of keys to ids");
  const Strings globs = takes_names(args) ? Strings() : comma_list(args["match"]);
  return keys_where(keys, [&](const Value& group, const Value& id) {
    if (group == kOwn && !with_own) return false;
    if (takes_names(args)) return std::ranges::count(to_strings(args["match"].as_dict().get(group)), id.as_str()) > 0;
    return std::ranges::any_of(globs,
                               [&](const std::string& glob) { return id == glob || glob_match(glob, id.as_str()); });
  });
}

// Where the keys that were asked for are now.
Dict whereabouts(const KeyFolder& keys, const Args& args) {
  if (!takes_names(args)) return matching(keys, args);
  return keys_where(keys, [&](const Value& group, const Value& id) {
    return group != kOwn && std::ranges::any_of(args["match"].as_dict(), [&](const Dict::Entry& named) {
             return std::ranges::count(to_strings(named.value), id.as_str()) > 0;
           });
  });
}

Value list_group(const Dict& options, const Args& args) {
  constexpr std::pair<std::string_view, std::string_view> kByStart[] = {
      {"acc", kAccepted}, {"pre", kPending}, {"un", kPending}, {"rej", kRejected}, {"den", kDenied}};
  Dict all = all_keys(KeyFolder(options));
  for (const auto& [start, group] : kByStart) {
    if (args.text("match").starts_with(start)) return Dict{{group, all.at(group)}};
  }
  return args.text("match").starts_with("all") ? all : Dict();
}

Value move_keys(const Dict& options, const Args& args, std::string_view to, std::string_view opposite,
                std::string_view includes_opposite) {
  const KeyFolder keys(options);
  for (const auto& [group, ids] : matching(keys, args)) {
    const bool is_included = group == kPending || (group == opposite && means_true(args[includes_opposite])) ||
                             (group == kDenied && means_true(args["include_denied"]));
    for (const std::string& id : is_included ? to_strings(ids) : Strings()) keys.move(group.as_str(), to, id);
  }
  return whereabouts(keys, args);
}

Value accept(const Dict& options, const Args& args) {
  return move_keys(options, args, kAccepted, kRejected, "include_rejected");
}

Value reject(const Dict& options, const Args& args) {
  return move_keys(options, args, kRejected, kAccepted, "include_accepted");
}

Value delete_keys(const Dict& options, const Args& args) {
  const KeyFolder keys(options);
  for (const auto& [group, ids] : matching(keys, args)) {
    for (const std::string& id : to_strings(ids)) keys.remove(group.as_str(), id);
  }
  return whereabouts(keys, args);
}

Value glob_keys(const Dict& options, const Args& args) { return matching(KeyFolder(options), args); }

Dict texts_of(const KeyFolder& keys, const Dict& groups) {
  Dict texts;
  for (const auto& [group, ids] : groups) {
    Dict& by_id = texts.ensure(group, Dict()).as_dict();
    for (const std::string& id : to_strings(ids)) {
      by_id.set(id, group == kOwn ? host::read_file(path::join(keys.root(), id))
                                  : keys.read(group.as_str(), id).value_or(""));
    }
  }
  return texts;
}

Value print_keys(const Dict& options, const Args& args) {
  const KeyFolder keys(options);
  return texts_of(keys, matching(keys, args));
}

Dict master_key(const Dict& options) { return texts_of(KeyFolder(options), {{kOwn, "master.pub"}}); }

Value fingerprints(const Dict& options, const Args& args, Dict texts) {
  const std::string algorithm = args.optional_text("hash_type").value_or(str(options.at("hash_type")));
  for (const auto& [group, by_id] : texts) {
    for (auto& [id, text] : by_id.as_dict()) text = net::fingerprint(text.as_str(), algorithm);
  }
  return texts;
}

Value finger(const Dict& options, const Args& args) {
  const KeyFolder keys(options);
  return fingerprints(options, args, texts_of(keys, matching(keys, args, /*with_own=*/true)));
}

Value generate(const Dict& /*options*/, const Args& args) {
  constexpr int64_t kMostBits = 16384;
  if (args.integer("keysize") > kMostBits) Args::reject("keysize", fmt::format("'keysize' is at most {}", kMostBits));
  const host::TemporaryFolder folder;
  const net::Key key = net::Key::load_or_create(folder.path(), "new", args.integer("keysize"));
  return Dict{{"priv", host::read_file(path::join(folder.path(), "new.pem"))}, {"pub", key.public_pem()}};
}

Value generate_and_accept(const Dict& options, const Args& args) {
  const KeyFolder keys(options);
  const std::string id = args.text("id_");
  if (!fleet::is_minion_id(id)) Args::reject("id_", fmt::format("{} cannot be a minion id", repr(id)));
  constexpr std::string_view kExclusive[] = {kAccepted, kPending, kRejected};
  const auto has_it = [&](std::string_view group) { return keys.read(group, id).has_value(); };
  if (!means_true(args["force"]) && std::ranges::any_of(kExclusive, has_it)) return Dict();
  Value pair = generate(options, args);
  for (const std::string_view group : {kPending, kRejected}) {
    if (has_it(group)) keys.remove(group, id);
  }
  keys.write(kAccepted, id, pair.as_dict().at("pub").as_str());
  return pair;
}

Value connected(const Dict& options, const Args& /*args*/) {
  const Value addresses = fleet::Client(options, 0).ask("cached", {{"kind", "address"}, {"tgt", "*"}});
  List minions;
  for (const auto& [minion, address] : addresses.as_dict()) {
    if (!address.is_none()) minions.push_back(minion);
  }
  return minions;
}

// User interfaces read their own settings from these, so those who may see them are not all administrators.
Value option_values(const Dict& options, const Args& /*args*/) {
  Secrets secrets;
  learn_secrets(secrets, options, to_strings(options.at("secret_keys")));
  return masks_secrets() ? masked(secrets, options) : options;
}

Dict roots_for(const Dict& options, const Args& args) {
  return options.at(partition(args.function(), ".").before).as_dict();
}

Value find_file(const Dict& options, const Args& args) {
  const std::optional<std::string> name = confined(args.text("path"));
  List found;
  for (const std::string& root : name ? to_strings(roots_for(options, args).get(args.text("saltenv"))) : Strings()) {
    const std::string file = path::join(root, *name);
    if (!host::is_file(file) || !path::is_within(path::resolve(file), path::resolve(root))) continue;
    const std::string bytes = host::read_file(file);
    const bool is_text = utf8::is_valid(bytes) && !bytes.contains('\0');
    if (args.function().ends_with(".find")) {
      found.emplace_back(Dict{{file, is_text ? "txt" : "bin"}});
    } else if (is_text) {
      found.emplace_back(Dict{{file, bytes}});
    }
  }
  return found;
}

Dict tree_of(const std::string& folder) {
  Dict tree;
  for (const std::string& name : host::is_directory(folder) ? host::list_directory(folder) : Strings()) {
    const std::string below = path::join(folder, name);
    tree.set(name, !host::is_directory(below) ? Value("f") : host::is_symlink(below) ? Dict() : tree_of(below));
  }
  return tree;
}

Dict trees_of(const Value& roots) {
  Dict trees;
  for (const std::string& root : to_strings(roots)) trees.set(root, tree_of(root));
  return trees;
}

Value list_environment(const Dict& options, const Args& args) {
  return trees_of(roots_for(options, args).get(args.text("saltenv")));
}

Value list_roots(const Dict& options, const Args& args) {
  Dict environments = roots_for(options, args);
  for (auto& [saltenv, roots] : environments) roots = List(1, trees_of(roots));
  return environments;
}

struct WheelDef {
  std::string_view name, doc;
  std::initializer_list<Param> params;
  Value (*run)(const Dict& options, const Args&);
};

constexpr Param kGlobs = {"match", "Globs for the ids."}, kNames = {"match", "Lists of exact ids, by group."};
constexpr Param kAlsoAccepted = {"include_accepted=False", "Also accepted keys."},
                kAlsoRejected = {"include_rejected=False", "Also rejected keys."},
                kAlsoDenied = {"include_denied=False", "Also denied keys."};
constexpr Param kHash = {"hash_type=None", "The hash, if not the master's."}, kBits = {"keysize=2048", "In bits."};
constexpr Param kPath = {"path", "From the root."}, kSaltenv = {"saltenv='base'", "The environment."};

constexpr WheelDef kWheel[] = {
    {"key.list", "The ids in one group.", {{"match", "accepted, unaccepted, rejected, denied or all."}}, list_group},
    {"key.list_all",
     "The ids in every group.",
     {},
     [](const Dict& options, const Args&) { return Value(all_keys(KeyFolder(options))); }},
    {"key.glob_match", "The ids that match, by group.", {kGlobs}, glob_keys},
    {"key.name_match", "The same as key.glob_match.", {kGlobs}, glob_keys},
    {"key.accept", "Accept unaccepted keys.", {kGlobs, kAlsoRejected, kAlsoDenied}, accept},
    {"key.accept_dict", "Accept unaccepted keys by name.", {kNames, kAlsoRejected, kAlsoDenied}, accept},
    {"key.reject", "Reject unaccepted keys.", {kGlobs, kAlsoAccepted, kAlsoDenied}, reject},
    {"key.reject_dict", "Reject unaccepted keys by name.", {kNames, kAlsoAccepted, kAlsoDenied}, reject},
    {"key.delete", "Delete keys.", {kGlobs}, delete_keys},
    {"key.delete_dict", "Delete keys by name.", {kNames}, delete_keys},
    {"key.print", "The text of minions' keys.", {kGlobs}, print_keys},
    {"key.key_str", "The same as key.print.", {kGlobs}, print_keys},
    {"key.master_key_str",
     "The text of the master's public key.",
     {},
     [](const Dict& options, const Args&) { return Value(master_key(options)); }},
    {"key.finger", "The fingerprints of keys.", {kGlobs, kHash}, finger},
    {"key.finger_master",
     "The fingerprint of the master's public key.",
     {kHash},
     [](const Dict& options, const Args& args) { return fingerprints(options, args, master_key(options)); }},
    {"key.gen", "Make a pair of keys, and keep neither.", {{"id_=None", "Any.", Support::NoEffect}, kBits}, generate},
    {"key.gen_accept",
     "Make a pair of keys, and accept the public one. It gives nothing if the id has a key.",
     {{"id_", "The minion."}, kBits, {"force=False", "Replace the key that the id has."}},
     generate_and_accept},
    {"minions.connected", "The minions that are connected now.", {}, connected},
    {"config.values", "The master's options, with their secrets masked.", {}, option_values},
    {"file_roots.find", "Where a file is in the file roots, and whether it is text.", {kPath, kSaltenv}, find_file},
    {"file_roots.read", "The text of each such file.", {kPath, kSaltenv}, find_file},
    {"file_roots.list_env", "The tree below each root of an environment.", {kSaltenv}, list_environment},
    {"file_roots.list_roots", "Those of every environment.", {}, list_roots},
    {"pillar_roots.find", "As file_roots.find, for the pillar.", {kPath, kSaltenv}, find_file},
    {"pillar_roots.read", "As file_roots.read, for the pillar.", {kPath, kSaltenv}, find_file},
    {"pillar_roots.list_env", "As file_roots.list_env, for the pillar.", {kSaltenv}, list_environment},
    {"pillar_roots.list_roots", "As file_roots.list_roots, for the pillar.", {}, list_roots},
};

// Whoever can write the config or a template can run anything on the master, which '@wheel' is not meant to grant.
constexpr std::string_view kRefused[] = {"config.apply",       "config.update_config", "file_roots.write",
                                         "pillar_roots.write", "key.gen_keys",         "key.gen_signature"};

Value describe_wheel(Context& /*context*/, const Args& /*args*/) {
  Dict docs;
  for (const WheelDef& def : kWheel) {
    std::string text = fmt::format("{}\n", def.doc);
    for (const Param& param : def.params) text += fmt::format("\n{}\n    {}", param.spec, param.doc);
    docs.set(def.name, trim(text));
  }
  return sorted_by_key(docs);
}

constexpr FunctionDef kRunners[] = {
    {"salt.wheel",
     "Call a wheel function. doc.wheel describes them.",
     {{"fun", "The function."}, {"*args", "Its arguments."}, {"**kwargs", "Its keywords."}},
     [](Context& context, const Args& args) {
       return call_wheel(context.opts.as_dict(), args.text("fun"), {args.rest(), args.extra()});
     }},
    {"doc.wheel", "Describe the wheel functions.", {}, describe_wheel},
};

}  // namespace

Value call_wheel(const Dict& options, std::string_view function, CallArgs args) {
  if (std::ranges::count(kRefused, function))
    fail(Fault::Unsupported, "Brine does not support the wheel function '{}', as it writes files on the master",
         function);
  const WheelDef* def = std::ranges::find(kWheel, function, &WheelDef::name);
  if (def == std::end(kWheel)) fail(Fault::Command, "The wheel function '{}' is not available.", function);
  const Signature signature(def->name, def->params);
  if (!signature.position_of("match")) args.keywords.erase("match");  // Clients send it to every function.
  return def->run(options, signature.bind(std::move(args)));
}

void add_wheel_runners(Registry& registry) { registry.add(kRunners, Plugin::Runner); }

}  // namespace brine
