// The apache_* and webutil states.
#include "modules/apache.h"

#include "host/files.h"
#include "modules/arguments.h"

namespace brine::apache {
namespace {

// The state is apache_KIND.enabled or apache_KIND.disabled.
Plan plan_switch(Context& context, const Args& args) {
  const auto [kind, wanted, found] = partition(partition(args.function(), "_").after, ".");
  const std::string name = args.text("name"), short_kind(kind == "module" ? "mod" : kind);
  const bool enables = wanted == "enabled";
  const auto is_as_wanted = [&context, name, short_kind, enables] {
    return context.call(fmt::format("apache.check_{}_enabled", short_kind), {name}).truthy() == enables;
  };
  if (is_as_wanted()) return ok("{} already {}.", name, wanted);
  const Dict changes = {{"old", enables ? Value() : name}, {"new", enables ? name : Value()}};
  const std::string function = fmt::format("apache.a2{}{}", enables ? "en" : "dis", short_kind);
  const std::string failure = fmt::format("Failed to {} {} Apache {}", enables ? "enable" : "disable", name, kind);
  const std::string success = fmt::format(" {} {}", name, wanted);
  return {would("Apache {} {} is set to be {}.", kind, name, wanted).with_changes(changes), [=, &context] {
            const std::string status = str(context.call(function, {name}).as_dict().at("Status"));
            return status.ends_with(success) ? ok("").with_changes(changes)
                                             : failed("{} ({})", failure, status).blame("name");
          }};
}

Plan plan_configfile(Context& context, const Args& args) {
  const std::string name = args.text("name"),
                    wanted = str(context.call("apache.config", {name, args["config"], false}));
  const std::string current = host::exists(name) ? host::read_file(name) : "";
  if (trim(current) == trim(wanted)) return ok("Configuration is up to date.");
  const Dict changes = {{"old", current}, {"new", wanted}};
  return {would("Configuration will update.").with_changes(changes), [=] {
            host::write_file(name, wanted + "\n");
            return ok("Successfully created configuration.").with_changes(changes);
          }};
}

bool has_user(const Args& args) {
  const std::string file = args.text("htpasswd_file");
  return host::exists(file) && contains("\n" + host::read_file(file), "\n" + args.text("name") + ":");
}

Plan plan_htpasswd(const Args& args, std::string_view intent, std::function<Value()> run) {
  const Dict changes = {{args["name"], true}};
  return {would("User '{}' is set to be {} htpasswd file", args["name"], intent).with_changes(changes),
          [changes, run = std::move(run)] {
            const Dict done = run().as_dict();
            return done.at("retcode").truthy() ? failed("{}", done.at("stderr"))
                                               : ok("{}", done.at("stderr")).with_changes(changes);
          }};
}

Plan plan_user_exists(Context& context, const Args& args) {
  const auto call = [&context, &args](std::string_view function) {
    const List positional = {args["htpasswd_file"], args["name"], text_as_written(context, args, "password"),
                             args["options"], args["runas"]};
    return context.call(function, positional);
  };
  if (has_user(args) && !args.flag("force") && (!args.flag("update") || call("webutil.verify").truthy()))
    return ok("User already known");
  return plan_htpasswd(args, "added to", [call] { return call("webutil.useradd"); });
}

Plan plan_user_absent(Context& context, const Args& args) {
  if (!has_user(args)) return ok("User already not in file");
  return plan_htpasswd(args, "removed from", [&context, &args] {
    return context.call("webutil.userdel", {args["htpasswd_file"], args["name"], args["runas"], true});
  });
}

constexpr Param kModule{"name", "The module."};
constexpr Param kSite{"name", "The site."};
constexpr Param kConf{"name", "The piece of configuration."};
constexpr Param kUser{"name", "The user."};
constexpr Param kFile{"htpasswd_file=None", "The password file."};

constexpr StateDef kStates[] = {
    {"apache_module.enabled",
     "A module is enabled, as by a2enmod.",
     {kModule},
     plan_switch,
     nullptr,
     {},
     without_debian_tools},
    {"apache_module.disabled", "A module is disabled.", {kModule}, plan_switch, nullptr, {}, without_debian_tools},
    {"apache_site.enabled",
     "A site is enabled, as by a2ensite.",
     {kSite},
     plan_switch,
     nullptr,
     {},
     without_debian_tools},
    {"apache_site.disabled", "A site is disabled.", {kSite}, plan_switch, nullptr, {}, without_debian_tools},
    {"apache_conf.enabled",
     "A piece of configuration is enabled, as by a2enconf.",
     {kConf},
     plan_switch,
     nullptr,
     {},
     without_debian_tools},
    {"apache_conf.disabled",
     "A piece of configuration is disabled.",
     {kConf},
     plan_switch,
     nullptr,
     {},
     without_debian_tools},
    {"apache.configfile",
     "A configuration file, made from data.",
     {{"name", "The file."}, kConfig},
     plan_configfile,
     nullptr,
     {},
     without_apache},
    {"webutil.user_exists",
     "A user in a password file.",
     {kUser,
      {"password=None", "Its password."},
      kFile,
      {"options=''", "Letters of htpasswd's options, such as B for bcrypt."},
      {"force=False", "Set the password on each run."},
      kRunas,
      {"update=False", "Set the password if it is another."}},
     plan_user_exists,
     nullptr,
     {},
     without_htpasswd},
    {"webutil.user_absent",
     "No such user in a password file.",
     {kUser, kFile, kRunas},
     plan_user_absent,
     nullptr,
     {},
     without_htpasswd},
};

}  // namespace

void add_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine::apache
