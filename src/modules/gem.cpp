// The gem execution module.
#include "base/regex.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/user_tool.h"
#include "modules/words.h"

namespace brine {
namespace {

// Where rvm or rbenv lives: root's is for the whole machine, and any other user's is in that user's home.
std::string manager_folder(const Args& args, const std::string& manager) {
  const std::string user = args.optional_text("runas").value_or("root");
  return user == "root" ? "/usr/local/" + manager : path::expand_user(fmt::format("~{}/.{}", user, manager));
}

using Runner = ToolOutput (*)(Context&, const Strings&, Dict);

std::string gem(Context& context, const Args& args, const Strings& words, Runner run, Dict variables = {}) {
  Strings argv = {args.optional_text("gem_bin").value_or("gem")};
  if (!args.flag("gem_bin")) {
    const std::string rvm = manager_folder(args, "rvm") + "/bin/rvm";
    const Value configured = context.call("config.option", {"rbenv.root"});
    const std::string rbenv = configured.truthy() ? str(configured) : manager_folder(args, "rbenv");
    if (host::is_file(rvm)) {
      argv = {rvm, args.optional_text("ruby").value_or("default"), "do", "gem"};
    } else if (host::is_file(rbenv + "/bin/rbenv")) {
      argv = {rbenv + "/bin/rbenv", "exec", "gem"};
      variables.set("RBENV_ROOT", rbenv);
      if (args.flag("ruby")) variables.set("RBENV_VERSION", args["ruby"]);
    }
  }
  const ToolOutput done = run(context, argv + words, {{"runas", args["runas"]}, {"env", variables}});
  if (!done.ok()) fail(Fault::Command, "{}", done.err.empty() ? done.out : done.err);
  return done.out;
}

Value change(Context& context, const Args& args, const Strings& words) {
  return gem(context, args, words, change_with_user_tool);
}

Strings gems_in(const Args& args) { return operands("gems", words_in(args["gems"])); }

Value install(Context& context, const Args& args) {
  const Strings documents = words_if(args.flag("rdoc"), {"rdoc"}) + words_if(args.flag("ri"), {"ri"});
  const Strings words = Strings{"install"} + gems_in(args) + option_from(args, "version", "--version") +
                        Strings{documents.empty() ? "--no-document" : "--document=" + join(documents, ",")} +
                        words_if(args.flag("pre_releases"), {"--prerelease"}) + option_from(args, "source", "--source");
  // A proxy's URL may hold a password, which other users could read in an argument.
  const Dict proxy = args.flag("proxy") ? Dict{{"http_proxy", args["proxy"]}, {"https_proxy", args["proxy"]}} : Dict();
  return gem(context, args, words, change_with_user_tool, proxy);
}

Value uninstall(Context& context, const Args& args) {
  return change(context, args, Strings{"uninstall", "--all", "--executables"} + gems_in(args));
}

Value update(Context& context, const Args& args) { return change(context, args, Strings{"update"} + gems_in(args)); }

Value update_system(Context& context, const Args& args) {
  return change(context, args, Strings{"update", "--system"} + operand_from(args, "version"));
}

Value sources_add(Context& context, const Args& args) {
  return change(context, args, {"sources", "--add", args.text("source_uri")});
}
Value sources_remove(Context& context, const Args& args) {
  return change(context, args, {"sources", "--remove", args.text("source_uri")});
}

// The first two groups of a pattern on each line of an answer, as keys and values.
Dict pairs_in(Context& context, const Args& args, const char* command, std::string_view pattern) {
  const std::string answer = gem(context, args, {command}, ask_user_tool);
  Dict pairs;
  Regex(pattern, Regex::kMultiline).for_each(answer, [&](const Regex::Match& match) {
    pairs.set(match.group(1), match.group(2));
    return true;
  });
  return pairs;
}

Value list(Context& context, const Args& args) {
  const Regex wanted(args.optional_text("prefix").value_or(""), Regex::kIgnoreCase);
  Dict gems;
  for (const auto& [name, versions] : pairs_in(context, args, "list", R"(^(\S+) \((.+)\))")) {
    if (wanted.search(name.as_str())) gems.set(name, Value::list_of(split(versions.as_str(), ", ")));
  }
  return gems;
}

Value list_upgrades(Context& context, const Args& args) {
  return pairs_in(context, args, "outdated", R"((\S+) \(\S+ < (\S+)\))");
}
Value sources_list(Context& context, const Args& args) {
  return pairs_in(context, args, "sources", R"(^(\S+://\S+)()$)").keys();
}
Value version(Context& context, const Args& args) { return gem(context, args, {"--version"}, ask_user_tool); }

constexpr Param kGems{"gems", "Gems, as a list or with spaces between them."};
constexpr Param kRuby{"ruby=None", "The Ruby to use, if rvm or rbenv is installed. Not tried on the real thing."};
constexpr Param kRunas{"runas=None", "Run gem as this user."};
constexpr Param kGemBin{"gem_bin=None", "The path of gem."};
constexpr Param kUri{"source_uri", "The source's URL."};
constexpr Param kWhere[] = {kRuby, kRunas, kGemBin};

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"gem.install", "Install gems, and return what gem prints.",
     {kGems, kRuby, kGemBin, kRunas, {"version=None", "A version, or a condition such as `~> 1.2`."},
      {"rdoc=False", "Generate HTML documentation."}, {"ri=False", "Generate documentation for ri."},
      {"pre_releases=False", "Allow versions that are not final."}, {"proxy=None", "A proxy's URL."},
      {"source=None", "A further source's URL."}},
     install},
    {"gem.uninstall", "Remove every version of some gems.", {kGems}, uninstall, kWhere},
    {"gem.update", "Upgrade gems.", {kGems}, update, kWhere},
    {"gem.update_system", "Upgrade RubyGems itself.", {{"version=''", "To this version."}}, update_system, kWhere},
    {"gem.version", "The version of RubyGems.", {}, version, kWhere},
    {"gem.list", "The installed gems, each with a list of versions.", {{"prefix=''", "Only names that match this."}},
     list, kWhere},
    {"gem.list_upgrades", "The gems that have newer versions, with those.", {}, list_upgrades, kWhere},
    {"gem.sources_add", "Add a source of gems.", {kUri}, sources_add, kWhere},
    {"gem.sources_remove", "Remove a source of gems.", {kUri}, sources_remove, kWhere},
    {"gem.sources_list", "The sources' URLs.", {}, sources_list, kWhere},
};
// clang-format on

}  // namespace

void add_gem_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
