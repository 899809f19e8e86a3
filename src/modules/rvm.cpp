// The rvm execution module: several Rubies side by side.
#include "base/regex.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/setting.h"
#include "modules/user_tool.h"
#include "modules/words.h"

namespace brine {
namespace {

constexpr std::string_view kInstaller = "https://raw.githubusercontent.com/rvm/rvm/master/binscripts/rvm-installer";

Value user_of(Context& context, const Args& args) {
  const Value user = args.flag("runas") ? args["runas"] : context.call("config.option", {"rvm.runas"});
  return user.truthy() ? user : Value();
}

// A user's own, or else the machine's.
std::string program_for(const Value& user) {
  std::string own = user.truthy() ? path::expand_user(fmt::format("~{}/.rvm/bin/rvm", user)) : "";
  return host::is_file(own) ? own : "/usr/local/rvm/bin/rvm";
}

// What it prints, or False if it fails or is not there.
Value rvm(Context& context, const Args& args, const Strings& words,
          decltype(&ask_user_tool) run = change_with_user_tool) {
  const Value user = user_of(context, args);
  const std::string program = program_for(user);
  if (!host::is_file(program)) return false;
  const ToolOutput done = run(context, Strings{program} + words,
                              {{"runas", user}, {"cwd", setting(args, "cwd")}, {"env", setting(args, "env")}});
  return done.ok() ? Value(done.out) : false;
}

std::string word(const Args& args, std::string_view parameter) { return operand(parameter, args.text(parameter)); }

Strings with_ruby(const Args& args, const Strings& command) {
  return Strings{args.flag("ruby") ? word(args, "ruby") : "default", "do"} + command;
}

// The installer is whole before it is run, and a failed download is not taken for an empty script.
Value install(Context& context, const Args& args) {
  const Value user = user_of(context, args);
  ToolOutput done =
      run_user_tool(context, {"curl", "--fail", "--location", "--silent", "--show-error", std::string(kInstaller)},
                    {{"runas", user}, {"output_loglevel", "quiet"}});
  if (done.ok())
    done = change_with_user_tool(context, {"bash", "-s", "stable"},
                                 {{"runas", user}, {"stdin", done.out}, {"stdin_raw_newlines", true}});
  if (!done.ok())
    fail(Fault::Command, "Error encountered while downloading the RVM installer. stderr follows:\n\n{}", done.err);
  return true;
}

Value install_ruby(Context& context, const Args& args) {
  // Only root could install the libraries that rvm would fetch, or that a ready-made Ruby needs.
  const bool is_unprivileged = args.flag("runas") && args["runas"] != "root";
  if (is_unprivileged) rvm(context, args, {"autolibs", "disable"});
  return rvm(context, args,
             Strings{"install", word(args, "ruby")} + words_in(args["opts"]) +
                 words_if(is_unprivileged, {"--disable-binary"}));
}

void each_line(const Value& output, std::string_view pattern, const std::function<void(const Regex::Match&)>& take) {
  if (!output.is_str()) return;
  Regex(pattern, Regex::kMultiline).for_each(output.as_str(), [&](const Regex::Match& match) {
    take(match);
    return true;
  });
}

// A line starts with => for the Ruby in use, * for the default one, and =* for both.
Value list(Context& context, const Args& args) {
  List rubies;
  each_line(rvm(context, args, {"list"}, ask_user_tool), R"(^[= ]([*> ]) (\w+)-(\S+) \[)",
            [&](const Regex::Match& match) {
              rubies.emplace_back(List{match.group(2), match.group(3), match.group(1) == "*"});
            });
  return rubies;
}

// By Ruby. The gemset in use is marked with =>.
Dict gemsets_in(const Value& output) {
  Dict by_ruby;
  Value names = List();
  each_line(output, R"(^gemsets for (\S+)|^(?:=>|  ) (\S+))", [&](const Regex::Match& match) {
    if (match.groups[1]) {
      names = by_ruby.ensure(match.group(1), List());
    } else {
      names.as_list().emplace_back(match.group(2));
    }
  });
  return by_ruby;
}

Value gemset_list(Context& context, const Args& args) {
  const Dict by_ruby = gemsets_in(rvm(context, args, with_ruby(args, {"rvm", "gemset", "list"}), ask_user_tool));
  return by_ruby.empty() ? List() : by_ruby.begin()->value;
}

Value gemset_list_all(Context& context, const Args& args) {
  return gemsets_in(rvm(context, args, {"default", "do", "rvm", "gemset", "list_all"}, ask_user_tool));
}

// Does what the function's name ends in.
Value change_gemset(Context& context, const Args& args) {
  const std::string verb(partition(args.function(), "_").after);
  return rvm(context, args,
             with_ruby(args, Strings{"rvm"} + words_if(verb != "create", {"--force"}) +
                                 Strings{"gemset", verb, word(args, "gemset")}));
}

Value is_installed(Context& context, const Args& args) { return host::is_file(program_for(user_of(context, args))); }
Value reinstall_ruby(Context& context, const Args& args) {
  return rvm(context, args, {"reinstall", word(args, "ruby")});
}
Value get(Context& context, const Args& args) { return rvm(context, args, {"get", word(args, "version")}); }

Value set_default(Context& context, const Args& args) {
  return rvm(context, args, {"alias", "create", "default", word(args, "ruby")});
}

Value wrapper(Context& context, const Args& args) {
  return rvm(context, args,
             Strings{"wrapper", word(args, "ruby_string"), args.text("wrapper_prefix")} +
                 operands("binaries", to_strings(args.rest())));
}

Value rubygems(Context& context, const Args& args) {
  return rvm(context, args, with_ruby(args, {"rvm", "rubygems", word(args, "version")}));
}

Value gemset_copy(Context& context, const Args& args) {
  return rvm(context, args, {"gemset", "copy", word(args, "source"), word(args, "destination")});
}

Value run_command(Context& context, const Args& args) {
  return rvm(context, args, with_ruby(args, words_in(args["command"])));
}

constexpr Param kRuby{"ruby", "The Ruby, such as 3.2.2 or jruby."};
constexpr Param kGemset{"gemset", "The gemset."};
constexpr Param kRunas{"runas=None", "Run rvm as this user. By default, the option `rvm.runas`."};
constexpr Param kEnv{"env=None", "Variables for the command."};

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"rvm.is_installed", "Whether there is an rvm, in the user's home or in /usr/local/rvm.", {kRunas}, is_installed},
    {"rvm.install", "Download rvm's installer and run it. Not tried on the real thing.", {kRunas}, install},
    {"rvm.get", "Upgrade rvm. Not tried on the real thing.", {{"version='stable'", "To this version."}, kRunas}, get},
    {"rvm.list", "Each Ruby's implementation and version, and whether it is the default. Not tried on the real thing.",
     {kRunas}, list},
    {"rvm.install_ruby", "Install a Ruby. Not tried on the real thing.",
     {kRuby, kRunas, {"opts=None", "Further options of `rvm install`."}, kEnv}, install_ruby},
    {"rvm.reinstall_ruby", "Install a Ruby again. Not tried on the real thing.", {kRuby, kRunas, kEnv}, reinstall_ruby},
    {"rvm.set_default", "Make a Ruby the default one. Not tried on the real thing.", {kRuby, kRunas}, set_default},
    {"rvm.wrapper", "Make scripts that run programs with one Ruby. Not tried on the real thing.",
     {{"ruby_string", "The Ruby, perhaps with @ and a gemset."}, {"wrapper_prefix", "What the scripts' names start with."},
      kRunas, {"*binaries", "The programs."}},
     wrapper},
    {"rvm.rubygems", "Install a version of RubyGems. Not tried on the real thing.",
     {kRuby, {"version", "The version."}, kRunas}, rubygems},
    {"rvm.do", "Run a command with a Ruby. Returns its output, or False. Not tried on the real thing.",
     {kRuby, {"command", "The command."}, kRunas, {"cwd=None", "Where to run it."}, kEnv}, run_command},
    {"rvm.gemset_list", "The gemsets of a Ruby. Not tried on the real thing.",
     {{"ruby='default'", "The Ruby."}, kRunas}, gemset_list},
    {"rvm.gemset_list_all", "The gemsets of each Ruby. Not tried on the real thing.", {kRunas}, gemset_list_all},
    {"rvm.gemset_create", "Make a gemset. Not tried on the real thing.", {kRuby, kGemset, kRunas}, change_gemset},
    {"rvm.gemset_delete", "Remove a gemset. Not tried on the real thing.", {kRuby, kGemset, kRunas}, change_gemset},
    {"rvm.gemset_empty", "Remove a gemset's gems. Not tried on the real thing.", {kRuby, kGemset, kRunas}, change_gemset},
    {"rvm.gemset_copy", "Copy the gems of one gemset to another. Not tried on the real thing.",
     {{"source", "From this one, as RUBY@GEMSET."}, {"destination", "To this one."}, kRunas}, gemset_copy},
};
// clang-format on

}  // namespace

void add_rvm_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
