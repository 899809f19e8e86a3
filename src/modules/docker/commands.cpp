// The docker module's functions that run commands in a container, and copy files in and out.
#include "base/digest.h"
#include "host/path.h"
#include "host/temporary_folder.h"
#include "modules/arguments.h"
#include "modules/docker/engine.h"
#include "modules/tool.h"
#include "modules/words.h"

namespace brine::docker {
namespace {

std::string at(const Args& args, std::string_view action) { return route("containers", args["name"], action); }

struct Executed {
  Value status;
  std::string frames;
};

Executed execute(const Engine& engine, const Args& args, const Strings& argv, const List& environment = {}) {
  const Value id = field(
      engine.post(
          at(args, "exec"), {},
          Dict{{"Cmd", Value::list_of(argv)}, {"Env", environment}, {"AttachStdout", true}, {"AttachStderr", true}}),
      "Id");
  http::Request request =
      engine.prepare("POST", route("exec", id, "start"), {}, Dict{{"Detach", false}, {"Tty", false}});
  request.timeout = 0;
  std::string frames = engine.send(request);
  return {field(engine.get(route("exec", id, "json")), "ExitCode"), std::move(frames)};
}

void execute_or_fail(const Engine& engine, const Args& args, const Strings& argv) {
  const Executed done = execute(engine, args, argv);
  if (done.status.truthy()) fail(Fault::Command, "{}", trim(Output(done.frames).both));
}

Dict run_command(Context& context, const Args& args, const Value& command) {
  constexpr std::string_view kPath = "PATH=/bin:/usr/bin:/sbin:/usr/sbin:/opt/bin:/usr/local/bin:/usr/local/sbin";
  Strings argv = command.is_str() && args.flag("python_shell") ? Strings{"sh", "-c", str(command)} : words_in(command);
  if (!args["keep_env"].is_true()) {
    Strings clean = {"env", "-i", std::string(kPath)};
    for (const std::string& name : args.flag("keep_env") ? comma_list(args["keep_env"]) : Strings()) {
      if (const char* const value = std::getenv(name.c_str())) clean.push_back(name + "=" + value);
    }
    argv = clean + argv;
  }
  // The API takes input only on a connection that has stopped being HTTP.
  List environment;
  if (!args["stdin"].is_none()) {
    environment.emplace_back("INPUT=" + args.text("stdin"));
    argv = Strings{"sh", "-c", R"(printf %s "$INPUT" | { unset INPUT; "$@"; })", "sh"} + argv;
  }
  const Executed done = execute(context, args, argv, environment);
  const Output output(done.frames);
  if (!args.flag("ignore_retcode")) context.retcode() = done.status.truthy();
  return {{"retcode", done.status},
          {"stdout", trim_right(output.out)},
          {"stderr", trim_right(output.err)},
          {"output", trim_right(output.both)}};
}

// The function's name says which part of the result it gives.
Value part_of(const Args& args, Dict result) {
  const std::string_view function = args.function();
  const Value both = result.take("output").value();
  for (const std::string_view part : {"retcode", "stdout", "stderr"}) {
    if (function.ends_with(part)) return result.at(part);
  }
  return function == "docker.run" ? both : result;
}

Value run(Context& context, const Args& args) { return part_of(args, run_command(context, args, args["cmd"])); }

// Into the folder, under a name of its own, which is returned.
std::string upload(const Engine& engine, const Args& args, const std::string& file, const std::string& folder,
                   mode_t mode) {
  const host::TemporaryFolder staging;
  const std::string name = ".brine-" + hex_encode(random_bytes(8)), archive = path::join(staging.path(), "tar");
  host::copy_file(file, path::join(staging.path(), name), {.mode = mode});
  if (const host::Finished done = ask_tool({.argv = {"tar", "-cf", archive, name}, .cwd = staging.path()});
      done.status != 0)
    fail(Fault::Command, "{}", done.err);
  http::Request request = engine.prepare("PUT", at(args, "archive"), {{"path", folder}});
  request.headers.emplace_back("Content-Type", "application/x-tar");
  request.body_file = archive;
  engine.send(request);
  return path::join(folder, name);
}

Value script(Context& context, const Args& args) {
  const host::TemporaryFile rendered;
  if (args.flag("template"))
    context.call("cp.get_template", {args["source"], rendered.path(), args["template"], args["saltenv"]});
  const std::string file = upload(
      context, args, args.flag("template") ? rendered.path() : fetched(context, args, "source", args.text("saltenv")),
      "/tmp", 0755);
  Dict result = run_command(context, args,
                            fmt::format("{} {}", file,
                                        args["args"].is_list() ? shell::join(to_strings(args["args"]))
                                                               : args.optional_text("args").value_or("")));
  execute(context, args, {"rm", file});
  return part_of(args, std::move(result));
}

Value copy_to(Context& context, const Args& args) {
  const Engine engine(context);
  const std::string source = fetched(context, args, "source", context.saltenv());
  std::string target = args.text("dest");
  if (!path::is_absolute(target)) Args::reject("dest", "Destination path must be absolute");
  const auto is = [&](const char* kind) { return !execute(engine, args, {"test", kind, target}).status.truthy(); };
  if (is("-d")) target = path::join(target, path::basename(args.text("source")));
  if (!args.flag("overwrite") && is("-e"))
    fail_for("dest", fmt::format("Destination path {} already exists. Use overwrite=True to overwrite it", target));
  if (args.flag("makedirs")) execute_or_fail(engine, args, {"mkdir", "-p", path::dirname(target)});
  execute_or_fail(
      engine, args,
      {"mv", upload(engine, args, source, path::dirname(target), host::stat_of(source).value().st_mode & ACCESSPERMS),
       target});
  return true;
}

// Only the file's bytes are taken, so nothing in the container has a say in what is written here, or where.
Value copy_from(Context& context, const Args& args) {
  const Engine engine(context);
  std::string target = args.text("dest");
  if (!path::is_absolute(target)) Args::reject("dest", "Destination path must be absolute");
  if (host::is_directory(target)) target = path::join(target, path::basename(args.text("source")));
  if (!args.flag("overwrite") && host::exists(target))
    fail_for("dest", fmt::format("Destination path {} already exists. Use overwrite=True to overwrite it", target));
  const std::string archive = engine.send(engine.prepare("GET", at(args, "archive"), {{"path", args["source"]}}));
  if (!ask_tool({.argv = {"tar", "-tvf", "-"}, .input = archive}).out.starts_with('-'))
    fail_for("source", "Source must be a regular file");
  const host::Finished done = host::run({.argv = {"tar", "-xOf", "-"}, .input = archive});
  if (done.status != 0) fail(Fault::Command, "{}", trim(done.err));
  if (args.flag("makedirs")) host::make_directories(path::dirname(target));
  host::write_file(target, done.out);
  return true;
}

constexpr Param kName{"name", "The container's name or id."};
constexpr Param kCommand{"cmd", "The command."};
constexpr Param kExecDriver{"exec_driver=None", "Commands always go through the API.", Support::NoEffect};
constexpr Param kUseVt{"use_vt=False", "Output is not logged as it comes.", Support::NoEffect};
constexpr Param kRunning[] = {
    kExecDriver,
    {"stdin=None", "Its input, of up to 128 kB."},
    {"python_shell=True", "Run it through the container's shell."},
    {"output_loglevel='debug'", "Output is not logged.", Support::NoEffect},
    kUseVt,
    {"ignore_retcode=False", "Do not take a failure for the job's."},
    {"keep_env=None", "True for the container's environment, or names of the minion's variables to pass on."}};
constexpr Param kScript[] = {kName,
                             {"source", "The script's path or URL."},
                             {"saltenv='base'", "The environment of a salt:// URL."},
                             {"args=None", "Its arguments."},
                             {"template=None", "The engine that renders it."},
                             kExecDriver,
                             kRunning[1],
                             kRunning[2],
                             kRunning[3],
                             kRunning[5],
                             kUseVt,
                             kRunning[6]};
constexpr Param kOverwrite{"overwrite=False", "Replace a file that is there."};
constexpr Param kMakedirs{"makedirs=False", "Make its folder."};
constexpr Param kCopying[] = {
    kName, {"source", "The file."}, {"dest", "The new file, or its folder."}, kOverwrite, kMakedirs};

constexpr FunctionDef kFunctions[] = {
    {"docker.run",
     "Run a command in a container, and return its output. Not tried on the real thing.",
     {kName, kCommand},
     run,
     kRunning},
    {"docker.run_all", "The same, returning `retcode`, `stdout` and `stderr`.", {kName, kCommand}, run, kRunning},
    {"docker.run_stdout", "The same, returning its standard output.", {kName, kCommand}, run, kRunning},
    {"docker.run_stderr", "The same, returning its standard error.", {kName, kCommand}, run, kRunning},
    {"docker.retcode", "The same, returning its exit status.", {kName, kCommand}, run, kRunning},
    {"docker.script",
     "Run a script in a container, as `docker.run_all` does. Not tried on the real thing.",
     {},
     script,
     kScript},
    {"docker.script_retcode", "The same, returning its exit status.", {}, script, kScript},
    {"docker.copy_to",
     "Copy a file into a container. Not tried on the real thing.",
     {kName, {"source", "A path or URL."}, kCopying[2], kExecDriver},
     copy_to,
     kCopying},
    {"docker.copy_from", "Copy a file of up to 1 GB out of a container.", {}, copy_from, kCopying},
    {"docker.cp", "The same.", {}, copy_from, kCopying},
};

}  // namespace

void add_command_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::docker
