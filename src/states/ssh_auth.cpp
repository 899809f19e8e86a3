// The ssh_auth states: the keys that may log in as a user.
#include <set>

#include "func/registry.h"
#include "modules/arguments.h"
#include "modules/one_line.h"
#include "modules/ssh/key_line.h"
#include "value/order.h"

namespace brine {
namespace {

using ssh::KeyLine;

// `name` is a whole line, or a key with or without a comment. What it has overrides the other arguments.
KeyLine key_in_name(const Args& args) {
  const std::string name = one_line(args, "name");
  if (name.empty()) Args::reject("name", "'name' must be a public key");
  const std::string key(split_words(name).front());
  KeyLine line = KeyLine::parse(name).value_or(KeyLine{
      .type = args.text("enc"), .key = key, .comment = std::string(trim(std::string_view(name).substr(key.size())))});
  if (line.options.empty()) line.options = join(to_strings(args["options"]), ",");
  if (line.comment.empty()) line.comment = args.optional_text("comment").value_or("");
  return line;
}

std::vector<KeyLine> keys_of(Context& context, const Args& args) {
  if (!args.flag("source")) return {key_in_name(args)};
  std::vector<KeyLine> keys = ssh::keys_in_source(context, args.text("source"), context.saltenv());
  for (KeyLine& line : keys) {
    if (args.flag("options")) line.options = join(to_strings(args["options"]), ",");
  }
  return keys;
}

// The different answers that a function of the ssh module gives for the state's keys.
std::set<std::string> ask_for_each(Context& context, const Args& args, std::string_view function) {
  std::set<std::string> answers;
  for (const KeyLine& line : keys_of(context, args)) {
    Dict keywords{{"config", args["config"]}};
    if (function != "ssh.rm_auth_key") {
      const List options = line.options.empty() ? List() : List{line.options};
      keywords.update({{"enc", line.type}, {"comment", line.comment}, {"options", options}});
    }
    answers.insert(str(context.call(function, {args.text("user"), line.key}, keywords)));
  }
  return answers;
}

std::string label_of(const Args& args) { return args.flag("source") ? args.text("name") : key_in_name(args).key; }

Outcome already_present(const Args& args) {
  return ok("The authorized host key {} is already present for user {}", label_of(args), args["user"]);
}

Outcome authorize(Context& context, const Args& args) {
  const std::set<std::string> answers = ask_for_each(context, args, "ssh.set_auth_key");
  if (answers.contains("fail")) {
    return failed("Failed to add the ssh key. Do the user and the home directory exist?").blame("user");
  }
  if (answers.contains("invalid") || answers.contains("Invalid public key")) {
    return failed("Invalid public ssh key, most likely has spaces or invalid syntax");
  }
  const bool updated = answers.contains("replace");
  if (!updated && !answers.contains("new")) return already_present(args);
  const std::string label = label_of(args);
  return ok("The authorized host key {} for user {} was {}", label, args["user"], updated ? "updated" : "added")
      .with_change(label, updated ? "Updated" : "New");
}

Plan plan_present(Context& context, const Args& args) {
  return {[&] {
            const std::set<std::string> answers = ask_for_each(context, args, "ssh.check_key");
            const bool updated = answers.contains("update");
            if (!updated && !answers.contains("add")) return already_present(args);
            return would("Key {} for user {} is set to be {}", label_of(args), args["user"],
                         updated ? "updated" : "added");
          },
          [&] { return authorize(context, args); }};
}

Plan plan_absent(Context& context, const Args& args) {
  return {[&] {
            const std::set<std::string> answers = ask_for_each(context, args, "ssh.check_key");
            if (!answers.contains("update") && !answers.contains("exists")) return ok("Key is already absent");
            return would("Key {} for user {} is set for removal", label_of(args), args["user"]);
          },
          [&]() -> Outcome {
            const std::set<std::string> answers = ask_for_each(context, args, "ssh.rm_auth_key");
            if (answers.contains("Key not removed")) return failed("Key not removed");
            if (!answers.contains("Key removed")) return ok("Key not present");
            return ok("Key removed").with_change(label_of(args), "Removed");
          }};
}

constexpr Param kParams[] = {
    {"name", "The key in base64, or its whole line."},
    {"user", "Whose keys."},
    {"enc='ssh-rsa'", "The key's type."},
    {"comment=''", "The text after it."},
    {"source=''", "A file of keys, to use instead of `name`."},
    {"options=None", "A list of sshd's options for the key."},
    {"config='.ssh/authorized_keys'", "The file, from the user's home. It may have %u, %h and %%."},
    {"fingerprint_hash_type=None", "Keys are compared whole.", Support::NoEffect}};

// Runs ssh_auth.present or ssh_auth.absent for one key.
Outcome manage_one(Context& context, const Args& args, const Value& key, bool is_wanted, bool is_dry) {
  Dict given = args.keywords();
  given.set("name", key);
  if (!is_wanted) given.erase("source");
  const Signature signature(args.function(), kParams);
  const Args own = signature.bind_by_name(given);
  const Plan plan = (is_wanted ? plan_present : plan_absent)(context, own);
  return is_dry ? plan.preview() : plan.apply();
}

// Adds before it removes, and removes nothing after a failure, so that a bad list cannot lock the user out.
Outcome manage(Context& context, const Args& args, bool is_dry) {
  Outcome all = ok("");
  Strings comments;
  std::set<std::string> wanted;
  for (const KeyLine& line : args.flag("source") ? keys_of(context, args) : std::vector<KeyLine>())
    wanted.insert(line.key);
  const auto add = [&](const Outcome& one) {
    if (all.result != false && one.result != true) all.result = one.result;
    if (!one.changes.truthy()) comments.push_back(str(one.comment));
  };
  for (const std::string& key : to_strings(args["ssh_keys"])) {
    for (const std::string_view word : split_words(key)) wanted.emplace(word);
    const Outcome one = manage_one(context, args, key, true, is_dry);
    all.changes.as_dict().update(one.changes.as_dict());
    add(one);
  }
  for (const Value& key : iterate(context.call("ssh.auth_keys", {args.text("user"), args["config"]}))) {
    if (wanted.contains(str(key)) || all.result == false) continue;
    const Outcome one = is_dry ? would("{} Key set for removal", key) : manage_one(context, args, key, false, false);
    if (one.changes.truthy()) all.changes.as_dict().set(key, one.comment);
    add(one);
  }
  all.comment = join(comments, "\n");
  return all;
}

Plan plan_manage(Context& context, const Args& args) {
  if (!args["ssh_keys"].is_list()) return failed("'ssh_keys' must be a list").blame("ssh_keys");
  return {Plan::Action([&] { return manage(context, args, true); }), [&] { return manage(context, args, false); }};
}

constexpr StateDef kStates[] = {
    {.name = "ssh_auth.manage",
     .doc = "Let these keys log in as a user, and no others.",
     .params = {{"name", "A name for the state."}, {"ssh_keys", "The keys, each as `name` is in ssh_auth.present."}},
     .plan = plan_manage,
     .more_params = std::span(kParams).subspan(1)},
    {.name = "ssh_auth.present", .doc = "Let a key log in as a user.", .plan = plan_present, .more_params = kParams},
    {.name = "ssh_auth.absent", .doc = "Remove a user's authorized key.", .plan = plan_absent, .more_params = kParams},
};

}  // namespace

void add_ssh_auth_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
