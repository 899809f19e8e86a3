// The rvm states.
#include <algorithm>

#include "base/regex.h"
#include "func/registry.h"
#include "modules/arguments.h"

namespace brine {
namespace {

// Nullopt if it is not installed. A name may leave out "ruby-", the patch level, or the whole version.
std::optional<bool> is_default(Context& context, std::string_view wanted, const Value& user) {
  std::optional<bool> found;
  const Value rubies = context.call("rvm.list", {}, {{"runas", user}});
  for (const Value& ruby : rubies.as_list()) {
    const List& fields = ruby.as_list();
    const std::string full = fmt::format("{}-{}", fields.at(0), fields.at(1));
    const std::string release = Regex(R"(-(p\d+|\d{4}\.\d\d)$)").substitute(full, "").text;
    const auto is_meant = [&](const std::string& name) {
      return name == wanted || name == fmt::format("ruby-{}", wanted);
    };
    if (std::ranges::any_of(Strings{full, release, str(fields[0])}, is_meant))
      found = found.value_or(false) || fields.at(2).truthy();
  }
  return found;
}

bool has_rvm(Context& context, const Args& args) { return context.call("rvm.is_installed", {args["user"]}).truthy(); }

Outcome install(Context& context, const Args& args, const std::string& name, bool exists) {
  const Value& user = args["user"];
  if (!has_rvm(context, args) && !context.call("rvm.install", {user}).truthy()) return failed("RVM failed to install.");
  if (!exists && context.call("rvm.install_ruby", {name, user, args["opts"], args["env"]}).is_false())
    return failed("Could not install ruby.");
  Outcome done = exists ? ok("Requested ruby exists.").with_change(name, "Default")
                        : ok("Successfully installed ruby.").with_change(name, "Installed");
  if (args.flag("default") && context.call("rvm.set_default", {name, user}).is_false())
    return failed("Could not make {} the default ruby.", name).with_changes(exists ? Dict() : done.changes);
  done.extra.set("default", args.flag("default"));
  return done;
}

Plan plan_installed(Context& context, const Args& args) {
  const std::string name = text_as_written(context, args, "name");
  const std::optional<bool> standing = is_default(context, name, args["user"]);
  if (standing && (*standing || !args.flag("default")))
    return Outcome{.result = true, .comment = "Requested ruby exists.", .extra = {{"default", *standing}}};
  return {would("Ruby {} is set to be {}", name, standing ? "the default" : "installed"),
          [&context, &args, name, standing] { return install(context, args, name, standing.has_value()); }};
}

Plan plan_gemset(Context& context, const Args& args) {
  if (!has_rvm(context, args)) return failed("RVM is not installed.");
  const std::string name = args.text("name");
  const Partition parts = partition(name, "@");
  const std::string ruby = parts.found ? std::string(parts.before) : text_as_written(context, args, "ruby");
  const Value gemset = parts.found ? parts.after : parts.before;
  if (parts.found && !is_default(context, ruby, args["user"]).has_value())
    return failed("Requested ruby implementation was not found.").blame("name");
  const Value existing = context.call("rvm.gemset_list", {ruby, args["user"]});
  if (std::ranges::count(existing.as_list(), gemset) > 0) return ok("Gemset already exists.");
  return {would("Set to install gemset {}", gemset), [&context, &args, ruby, gemset] {
            if (context.call("rvm.gemset_create", {ruby, gemset, args["user"]}).is_false())
              return failed("Gemset could not be created.");
            return ok("Gemset successfully created.").with_change(gemset, "created");
          }};
}

constexpr Param kUser{"user=None", "Run rvm as this user."};

constexpr StateDef kStates[] = {
    {"rvm.installed",
     "Install a Ruby, and rvm first if that is missing. Not tried on the real thing.",
     {{"name", "The Ruby, such as ruby-3.2.2 or jruby."},
      {"default=False", "Make it the default one."},
      kUser,
      {"opts=None", "Further options of `rvm install`."},
      {"env=None", "Variables for that command."}},
     plan_installed},
    {"rvm.gemset_present",
     "Make a gemset. Not tried on the real thing.",
     {{"name", "The gemset, or RUBY@GEMSET."}, {"ruby='default'", "The Ruby that it belongs to."}, kUser},
     plan_gemset}};

}  // namespace

void add_rvm_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
