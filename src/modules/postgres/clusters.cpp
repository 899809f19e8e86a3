// The postgres module's data directories, made by initdb or as Debian's clusters.
#include "base/regex.h"
#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/arguments.h"
#include "modules/lenient.h"
#include "modules/one_line.h"
#include "modules/postgres/postgres.h"
#include "modules/tool.h"

namespace brine::postgres {
namespace {

void add_option(Strings& argv, const Args& args, std::string_view parameter, std::string_view option) {
  if (args.flag(parameter)) argv.push_back(fmt::format("{}={}", option, args.text(parameter)));
}

Dict make_change(Context& context, host::Command command) {
  ++context.changes_made();
  const host::Finished done = ask_tool(std::move(command));
  if (done.status != 0) fail(Fault::Command, "{}", done.err);
  return {{"pid", done.pid}, {"retcode", done.status}, {"stdout", done.out}, {"stderr", done.err}};
}

Value datadir_exists(Context&, const Args& args) {
  const std::string folder = args.text("name");
  return host::is_file(path::join(folder, "PG_VERSION")) && host::is_file(path::join(folder, "postgresql.conf"));
}

bool datadir_init(Context& context, const Args& args) {
  if (datadir_exists(context, args).truthy()) return false;
  const std::optional<std::string> initdb = find_program(context, "initdb");
  if (!initdb) fail(Fault::Command, "initdb executable not found. Make sure `postgres.bins_dir` is set.");
  const std::string runas = args.optional_text("runas").value_or("postgres");
  const std::optional<host::User> owner = host::user_named(runas);
  if (!owner) fail_for("runas", fmt::format("User '{}' is not available", runas));
  Strings argv = {*initdb, "--username=" + args.optional_text("user").value_or(runas)};
  add_option(argv, args, "name", "--pgdata");
  for (const std::string parameter : {"auth", "encoding", "locale", "waldir"})
    add_option(argv, args, parameter, "--" + parameter);
  if (args.flag("checksums")) argv.emplace_back("--data-checksums");
  const host::TemporaryFile password("/tmp");
  if (!args["password"].is_none()) {
    host::write_file(password.path(), one_line("password", args.text("password")), {.uid = owner->uid});
    argv.push_back("--pwfile=" + password.path());
  }
  make_change(context, {.argv = argv,
                        .env = {{"PATH", "/usr/bin:/bin"}},
                        .inherit_env = false,
                        .user = runas,
                        .timeout_seconds = time_limit(context)});
  return true;
}

Dict clusters() {
  const Regex line(R"(^(\S+) +(\S+) +(\d+) +(\S+) +(\S+) +(\S+) +(.*)$)", Regex::kMultiline);
  Dict found;
  line.for_each(ask_tool({{"pg_lsclusters", "--no-header"}}).out, [&](const Regex::Match& match) {
    found.set(fmt::format("{}/{}", match.group(1), match.group(2)), Dict{{"port", parse_int(match.group(3))},
                                                                         {"status", match.group(4)},
                                                                         {"user", match.group(5)},
                                                                         {"datadir", match.group(6)},
                                                                         {"log", match.group(7)}});
    return true;
  });
  return found;
}

Value cluster_list(Context&, const Args& args) { return args.flag("verbose") ? Value(clusters()) : clusters().keys(); }

Value cluster_exists(Context&, const Args& args) {
  return clusters().contains(fmt::format("{}/{}", args["version"], args["name"]));
}

Dict cluster_create(Context& context, const Args& args) {
  Strings argv = {"pg_createcluster"};
  for (const std::string parameter : {"port", "locale", "encoding", "datadir"})
    add_option(argv, args, parameter, "--" + parameter);
  // All that follows the version and the name goes to initdb.
  argv.insert(argv.end(), {"--", args.text("version"), args.text("name")});
  if (args.flag("allow_group_access")) argv.emplace_back("--allow-group-access");
  if (args.flag("data_checksums")) argv.emplace_back("--data-checksums");
  add_option(argv, args, "wal_segsize", "--wal-segsize");
  return make_change(context, {argv});
}

Dict cluster_remove(Context& context, const Args& args) {
  Strings argv = {"pg_dropcluster", "--", args.text("version"), args.text("name")};
  if (args.flag("stop")) argv.insert(argv.begin() + 1, "--stop");
  Dict result = make_change(context, {argv});
  result.set("changes", fmt::format("Successfully removed cluster {}/{}", args["version"], args["name"]));
  return result;
}

constexpr Param kCluster{"name='main'", "The cluster."};

constexpr FunctionDef kFunctions[] = {
    {"postgres.datadir_exists", "Whether a folder is a data directory.", {kDatadir}, datadir_exists, {}, without_psql},
    {"postgres.datadir_init",
     "Run initdb. Returns False if the data directory exists.",
     {kDatadir, kAuth, kInitUser, kInitPassword, kInitEncoding, kLocale, kWaldir, kChecksums, kInitRunas},
     or_false<datadir_init>,
     {},
     without_psql},
    {"postgres.cluster_list",
     "Debian's clusters, each as version/name.",
     {{"verbose=False", "Add each one's port, status, owner and paths."}},
     cluster_list,
     {},
     without_clusters},
    {"postgres.cluster_exists",
     "Whether there is such a cluster.",
     {kVersion, kCluster},
     cluster_exists,
     {},
     without_clusters},
    {"postgres.cluster_create",
     "Create a cluster.",
     {kVersion, kCluster, kClusterSettings[0], kLocale},
     or_false<cluster_create>,
     kClusterSettings,
     without_clusters},
    {"postgres.cluster_remove",
     "Delete a cluster and its data.",
     {kVersion, kCluster, {"stop=False", "Stop it first if it runs."}},
     or_false<cluster_remove>,
     {},
     without_clusters},
};

}  // namespace

std::optional<std::string> without_clusters(Context&) {
  if (host::which("pg_createcluster")) return std::nullopt;
  return "Unable to load postgres module: pg_createcluster was not found.";
}

void add_cluster_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::postgres
