// The apache execution module, and webutil, which edits Apache's password files.
#include "modules/apache.h"

#include <algorithm>

#include "base/regex.h"
#include "host/files.h"
#include "host/http.h"
#include "modules/one_line.h"
#include "modules/tool.h"
#include "modules/user_tool.h"
#include "modules/words.h"

namespace brine::apache {
namespace {

std::string control_program() { return host::which("apache2ctl") ? "apache2ctl" : "apachectl"; }

// Calls `visit` for each match in what apachectl says when given the option.
void scan(const char* option, std::string_view pattern, const std::function<void(const Regex::Match&)>& visit) {
  const host::Finished done = ask_tool({{control_program(), option}});
  if (done.status != 0) fail(Fault::Command, "{}", done.err);
  Regex(pattern, Regex::kMultiline).for_each(done.out, [&](const Regex::Match& match) {
    visit(match);
    return true;
  });
}

Value full_version(Context&, const Args&) {
  const Value defines = List();
  Dict facts = {{"compiled_with", defines}};
  scan("-V", R"(^ +-D +(.*)|^(.+?): +(.*))", [&](const Regex::Match& line) {
    if (line.groups[1]) return void(defines.as_list().emplace_back(line.group(1)));
    facts.set(replace_all(ascii_lower(trim(line.group(2))), " ", "_"), trim(line.group(3)));
  });
  return facts;
}

Value modules(Context&, const Args&) {
  const Dict loaded = {{"static", List()}, {"shared", List()}};
  scan("-M", R"((\S+) \((static|shared)\))",
       [&](const Regex::Match& line) { loaded.at(line.group(2)).as_list().emplace_back(line.group(1)); });
  return loaded;
}

Value server_modules(Context&, const Args&) {
  List sources;
  scan("-l", R"(\S+\.c$)", [&](const Regex::Match& line) { sources.emplace_back(line.group(0)); });
  return sources;
}

Value directives(Context&, const Args&) {
  Dict all;
  scan("-L", R"(^(\S.*)((?:\n\t.*)*))",
       [&](const Regex::Match& entry) { all.set(entry.group(1), replace_all(trim(entry.group(2)), "\n\t", "\n")); });
  return all;
}

Value vhosts(Context&, const Args&) {
  Dict addresses;
  Value current = Dict();
  scan("-S", R"(^(\S+) +is a NameVirtualHost|^ +(?:default server|port (\d+) namevhost) (\S+) \((.*)\))",
       [&](const Regex::Match& line) {
         if (line.groups[1]) return addresses.set(line.group(1), current = Dict());
         Dict site = {{"vhost", line.group(3)}, {"conf", line.group(4)}};
         if (line.groups[2]) site.set("port", line.group(2));
         current.as_dict().set(line.groups[2] ? line.group(3) : "default", site);
       });
  return addresses;
}

Value signal(Context& context, const Args& args) {
  const std::string action = args.optional_text("signal").value_or("");
  const bool is_signal = Regex("start|stop|restart|graceful(-stop)?").full_match(action).has_value();
  if (!is_signal && !Regex("configtest|(full)?status").full_match(action)) {
    Args::reject("signal", fmt::format("'{}' is not an action of apachectl", action));
  }
  const Strings argv = Strings{control_program()} + words_if(is_signal, {"-k"}) + Strings{action};
  const host::Finished done = run_tool(context, {argv});
  if (!done.err.empty() || !done.out.empty()) return trim(done.err.empty() ? done.out : done.err);
  return fmt::format("Command: \"{}\" completed successfully!", join(argv, " "));
}

Value server_status(Context& context, const Args& args) {
  const auto setting = [&](std::string_view key, const Value& fallback) {
    return context.call("config.get", {fmt::format("apache.server-status:{}:{}", args["profile"], key), fallback});
  };
  http::Request request(str(setting("url", "http://localhost/server-status")) + "?auto", context.opts.as_dict());
  request.timeout = setting("timeout", 5).as_float();
  if (const Value user = setting("user", ""); user.truthy()) {
    request.username = str(user);
    request.password = str(setting("pass", ""));
    request.awaits_challenge = true;
  }
  const http::Response response = http::send(request);
  if (!response.error.empty()) return "error";
  Dict status;
  for (const std::string_view line : split_lines(response.body)) {
    const auto [key, value, found] = partition(line, ": ");
    if (found)
      status.set(key, parse_int(value)     ? Value(parse_int(value))
                      : parse_float(value) ? Value(parse_float(value))
                                           : Value(value));
  }
  const std::string board = str(status.get("Scoreboard", ""));
  Dict workers;
  for (const char state : std::string_view("_SRWKDCLGI."))
    workers.set(std::string(1, state), std::ranges::count(board, state));
  status.set("Scoreboard", workers);
  return status;
}

// A section is a dict, or a list of dicts, that has the key `this`. Any other list repeats the directive.
std::string render(const std::string& name, const Value& value) {
  if (value.is_bool()) return name + (value.truthy() ? " On" : " Off");
  if (!value.is_dict() && !value.is_sequence()) return value.is_none() ? name : fmt::format("{} {}", name, value);
  std::optional<Value> argument;
  for (const Value& item : listify(value)) {
    if (item.is_dict() && item.as_dict().contains("this")) argument = item.as_dict().at("this");
  }
  if (!argument && value.is_dict()) {
    Args::reject(
        "config",
        fmt::format("Apache section container \"<{}>\" expects attribute. Specify it using key \"this\".", name));
  }
  std::string text;
  for (const Value& item : listify(value)) {
    if (!argument) {
      text += render(name, item) + "\n";
      continue;
    }
    for (const auto& [key, inner] : item.as_dict()) {
      if (key != "this") text += render(str(key), inner) + "\n";
    }
  }
  return argument ? fmt::format("<{0} {1}>\n{2}</{0}>\n", name, *argument, text) : text;
}

Value config(Context&, const Args& args) {
  Strings parts;
  for (const Value& entry : listify(args["config"])) {
    if (!entry.is_dict()) Args::reject("config", "Each entry of 'config' must map a directive to its value");
    for (const auto& [name, value] : entry.as_dict()) parts.push_back(render(str(name), value));
  }
  const std::string text = join(parts, "\n");
  if (args.flag("edit")) host::write_file(args.text("name"), "# This file is managed by Salt.\n" + text);
  return text;
}

// The function is apache.check_KIND_enabled.
Value is_enabled(Context&, const Args& args) {
  const std::string_view kind = split(args.function(), "_").at(1);
  std::string file = str(args.at(0));
  if (!file.ends_with(".conf") && !file.ends_with(".load")) file += kind == "mod" ? ".load" : ".conf";
  const std::string folder = fmt::format("/etc/apache2/{}{}-enabled/", kind, kind == "conf" ? "" : "s");
  return host::is_symlink(folder + file) || (file == "default.conf" && host::is_symlink(folder + "000-" + file));
}

// The function is named after the program: a2enmod, a2dissite and so on.
Value switch_over(Context& context, const Args& args) {
  const std::string program(partition(args.function(), ".").after), name = str(args.at(0));
  const bool enables = program.starts_with("a2en");
  const std::string lower = program.substr(enables ? 4 : 5), kind = ascii_upper(lower.substr(0, 1)) + lower.substr(1);
  ++context.changes_made();
  const host::Finished done = run_tool(context, {{program, "--", name}});
  const std::string status = done.status == 0 ? fmt::format("{} {} {}", kind, name, enables ? "enabled" : "disabled")
                             : contains(done.err, "does not exist") ? fmt::format("{} {} Not found", kind, name)
                                                                    : done.err;
  return Dict{
      {"Name", fmt::format("Apache2 {} {}", enables ? "Enable" : "Disable", kind)}, {kind, name}, {"Status", status}};
}

// A password goes to standard input.
ToolOutput htpasswd(Context& context, const Args& args, const std::string& letters, Dict options = {}) {
  const Dict given = args.keywords();
  options.set("runas", given.get("runas"));
  if (given.contains("password")) options.set("stdin", one_line("password", args.text("password")) + "\n");
  return run_user_tool(context, {"htpasswd", "-" + letters, "--", args.text("pwfile"), one_line(args, "user")},
                       options);
}

Value useradd(Context& context, const Args& args) {
  std::string letters = args.optional_text("opts").value_or("");
  std::erase_if(letters, [](char letter) { return letter == 'b' || letter == 'c' || letter == '-'; });
  return htpasswd(context, args, (host::exists(args.text("pwfile")) ? "i" : "ci") + letters).record;
}

Value userdel(Context& context, const Args& args) {
  if (!host::exists(args.text("pwfile"))) return "Error: The specified htpasswd file does not exist";
  const ToolOutput done = htpasswd(context, args, "D");
  return args.keywords().get("all_results").truthy() ? done.record : Value::list_of(split_lines(done.err));
}

Value verify(Context& context, const Args& args) {
  return host::exists(args.text("pwfile")) && htpasswd(context, args, "iv", {{"ignore_retcode", true}}).ok();
}

constexpr Param kMod{"mod", "The module."};
constexpr Param kSite{"site", "The site."};
constexpr Param kConf{"conf", "The piece of configuration."};
constexpr Param kFile{"pwfile", "The password file."};
constexpr Param kUser{"user", "The user."};
constexpr Param kPassword{"password", "The password."};
constexpr Param kOpts{"opts=''", "Letters of htpasswd's options, such as B for bcrypt."};

constexpr FunctionDef kFunctions[] = {
    {"apache.version",
     "The server's version.",
     {},
     [](Context& context, const Args& args) { return full_version(context, args).as_dict().get("server_version"); },
     {},
     without_apache},
    {"apache.fullversion", "How the server was built.", {}, full_version, {}, without_apache},
    {"apache.modules", "The `static` and `shared` modules that are loaded.", {}, modules, {}, without_apache},
    {"apache.servermods", "The sources that are compiled in.", {}, server_modules, {}, without_apache},
    {"apache.directives", "Each directive with its description.", {}, directives, {}, without_apache},
    {"apache.vhosts", "The name-based virtual hosts of each address.", {}, vhosts, {}, without_apache},
    {"apache.signal",
     "Run an action of apachectl.",
     {{"signal=None", "start, stop, restart, graceful, graceful-stop, configtest, status or fullstatus."}},
     signal,
     {},
     without_apache},
    {"apache.server_status",
     "The figures of mod_status, or 'error'.",
     {{"profile='default'", "An entry of the option `apache.server-status`, with url, user, pass and timeout."}},
     server_status,
     {},
     without_apache},
    {"apache.config",
     "A configuration file's text, made from data.",
     {{"name", "The file."}, kConfig, {"edit=True", "Write the file too."}},
     config,
     {},
     without_apache},
    {"apache.useradd", "The same as `webutil.useradd`.", {kFile, kUser, kPassword, kOpts}, useradd, {}, without_apache},
    {"apache.userdel", "The same as `webutil.userdel`.", {kFile, kUser}, userdel, {}, without_apache},
    {"apache.check_mod_enabled", "Whether a module is enabled.", {kMod}, is_enabled, {}, without_debian_tools},
    {"apache.check_site_enabled", "Whether a site is enabled.", {kSite}, is_enabled, {}, without_debian_tools},
    {"apache.check_conf_enabled",
     "Whether a piece of configuration is enabled.",
     {kConf},
     is_enabled,
     {},
     without_debian_tools},
    {"apache.a2enmod", "Enable a module, and those that it needs.", {kMod}, switch_over, {}, without_debian_tools},
    {"apache.a2dismod", "Disable a module.", {kMod}, switch_over, {}, without_debian_tools},
    {"apache.a2ensite", "Enable a site.", {kSite}, switch_over, {}, without_debian_tools},
    {"apache.a2dissite", "Disable a site.", {kSite}, switch_over, {}, without_debian_tools},
    {"apache.a2enconf", "Enable a piece of configuration.", {kConf}, switch_over, {}, without_debian_tools},
    {"apache.a2disconf", "Disable a piece of configuration.", {kConf}, switch_over, {}, without_debian_tools},
    {"webutil.useradd",
     "Add a user to a password file, or change its password.",
     {kFile, kUser, kPassword, kOpts, kRunas},
     useradd,
     {},
     without_htpasswd},
    {"webutil.userdel",
     "Remove a user from a password file.",
     {kFile, kUser, kRunas, {"all_results=False", "Return what `cmd.run_all` does."}},
     userdel,
     {},
     without_htpasswd},
    {"webutil.verify",
     "Whether a password file has a user with this password.",
     {kFile, kUser, kPassword, {"opts=''", "The hash names its own kind.", Support::NoEffect}, kRunas},
     verify,
     {},
     without_htpasswd},
};

}  // namespace

std::optional<std::string> without_apache(Context&) {
  if (host::which(control_program())) return std::nullopt;
  return "apache module could not be loaded";
}

std::optional<std::string> without_debian_tools(Context&) {
  if (host::which("a2enmod")) return std::nullopt;
  return "apache module could not be loaded";
}

std::optional<std::string> without_htpasswd(Context&) {
  if (host::which("htpasswd")) return std::nullopt;
  return "Command not found: htpasswd";
}

void add_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine::apache
