// The django execution module, which runs django-admin.
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "host/process.h"
#include "modules/arguments.h"
#include "modules/words.h"

namespace brine {
namespace {

Strings django_admin(const Args& args) {
  const std::string given = args.optional_text("bin_env").value_or("");
  // It may be a command, such as "python manage.py".
  if (!given.empty() && !host::is_directory(given)) return host::exists(given) ? Strings{given} : shell::split(given);
  for (const std::string name : {"django-admin", "django-admin.py"}) {
    if (const auto program = host::which(given.empty() ? name : path::join(given, "bin/" + name))) return {*program};
  }
  fail_for("bin_env",
           fmt::format("django-admin or django-admin.py not found {}", given.empty() ? "on PATH" : "in " + given));
}

// --name for each of these that is True, and --name=value for each that is otherwise set.
Strings options_from(const Args& args, std::initializer_list<std::string_view> parameters) {
  Strings words;
  for (const std::string_view parameter : parameters) {
    const std::string option = "--" + replace_all(parameter, "_", "-");
    for (const Value& value : listify(args[parameter])) {
      if (value.truthy()) words.push_back(value.is_bool() ? option : fmt::format("{}={}", option, value));
    }
  }
  return words;
}

Value manage(Context& context, const Args& args, const Strings& words) {
  const Strings argv = django_admin(args) + words + Strings{"--settings=" + args.text("settings_module")} +
                       options_from(args, {"pythonpath"});
  ++context.changes_made();
  return context.call("cmd.run", {Value::list_of(argv)},
                      {{"env", args["env"]}, {"runas", args.keywords().get("runas")}, {"python_shell", false}});
}

Value command(Context& context, const Args& args) {
  Strings words = words_in(args["command"]);
  for (const Value& flag : args.rest()) words += words_in("--" + str(flag));
  for (const auto& [name, value] : user_keywords(args.extra())) words.push_back(fmt::format("--{}={}", name, value));
  return manage(context, args, words);
}

Value migrate(Context& context, const Args& args) {
  if (args.flag("migration_name") && !args.flag("app_label"))
    Args::reject("migration_name", "'migration_name' needs an 'app_label'");
  return manage(context, args,
                Strings{"migrate"} + operand_from(args, "app_label") + operand_from(args, "migration_name") +
                    options_from(args, {"noinput", "database"}));
}

Value syncdb(Context& context, const Args& args) {
  return manage(context, args, Strings{"syncdb"} + options_from(args, {"migrate", "noinput", "database"}));
}

Value createsuperuser(Context& context, const Args& args) {
  return manage(context, args,
                Strings{"createsuperuser", "--noinput"} + options_from(args, {"email", "username", "database"}));
}

Value loaddata(Context& context, const Args& args) {
  Strings words = {"loaddata"};
  for (const std::string& fixture : comma_list(args["fixtures"])) words.push_back(operand("fixtures", trim(fixture)));
  return manage(context, args, words + options_from(args, {"database"}));
}

Value collectstatic(Context& context, const Args& args) {
  return manage(context, args,
                Strings{"collectstatic", "--noinput"} +
                    options_from(args, {"no_post_process", "dry_run", "clear", "link", "no_default_ignore", "ignore"}));
}

constexpr Param kSettings{"settings_module", "The project's settings, such as mysite.settings."};
constexpr Param kBinEnv{"bin_env=None", "The path of django-admin, or of a virtualenv that has it."};
constexpr Param kDatabase{"database=None", "A database other than the default."};
constexpr Param kPythonpath{"pythonpath=None", "A folder to import the project from."};
constexpr Param kEnv{"env=None", "Environment variables."};
constexpr Param kNoinput{"noinput=True", "Ask no questions."};
constexpr Param kRunas{"runas=None", "The system user to run it as."};

constexpr FunctionDef kFunctions[] = {
    {"django.command",
     "Run any management command, and return its output.",
     {kSettings,
      {"command", "It and its arguments."},
      kBinEnv,
      kPythonpath,
      kEnv,
      kRunas,
      {"*args", "Options, without their dashes."},
      {"**kwargs", "Options with values."}},
     command},
    {"django.migrate",
     "Apply migrations.",
     {kSettings,
      {"app_label=None", "Only this application's."},
      {"migration_name=None", "The migration to move to."},
      kBinEnv,
      kDatabase,
      kPythonpath,
      kEnv,
      kNoinput,
      kRunas},
     migrate},
    {"django.syncdb",
     "Create tables, with Django before 1.9. Not tried on the real thing.",
     {kSettings,
      kBinEnv,
      {"migrate=False", "Apply South's migrations too."},
      kDatabase,
      kPythonpath,
      kEnv,
      kNoinput,
      kRunas},
     syncdb},
    {"django.createsuperuser",
     "Create an administrator, who has no password yet.",
     {kSettings, {"username", "Its name."}, {"email", "Its address."}, kBinEnv, kDatabase, kPythonpath, kEnv, kRunas},
     createsuperuser},
    {"django.loaddata",
     "Load fixtures.",
     {kSettings, {"fixtures", "Their names, with commas between."}, kBinEnv, kDatabase, kPythonpath, kEnv},
     loaddata},
    {"django.collectstatic",
     "Gather the static files.",
     {kSettings,
      kBinEnv,
      {"no_post_process=False", "Skip the storage's processing."},
      {"ignore=None", "Patterns to leave out."},
      {"dry_run=False", "Only say what would be done."},
      {"clear=False", "Delete the old files first."},
      {"link=False", "Link rather than copy."},
      {"no_default_ignore=False", "Take hidden files and backups too."},
      kPythonpath,
      kEnv,
      kRunas},
     collectstatic},
};

}  // namespace

void add_django_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
