// The logic behind python/salt/utils/ that no execution function offers.
#include "codec/yaml.h"
#include "func/registry.h"
#include "jinja/builtins.h"
#include "jinja/session.h"
#include "modules/arguments.h"
#include "output/outputters.h"
#include "value/nested.h"

namespace brine {
namespace {

Value apply_filter(Context& context, const Args& args) {
  const jinja::Request request{.saltenv = context.saltenv()};
  jinja::Session session(context, request);
  jinja::Frame frame(session);
  const ArgumentList arguments({args["args"].as_list(), args["kwargs"].as_dict()});
  return jinja::apply(jinja::require_builtin(args["name"], false), arguments.view(), frame);
}

Value dump_yaml(Context& /*context*/, const Args& args) {
  yaml::DumpOptions options{.flow = yaml::Flow::ForLeaves};
  options.set(args["options"].as_dict());
  return yaml::dump(args["data"], options);
}

Value match_nested(Context& /*context*/, const Args& args) {
  const Pattern pattern = args.flag("regex") ? Pattern::Regex : args.flag("exact") ? Pattern::Exact : Pattern::Glob;
  return subdict_match(args["data"], args.text("expression"), args.text("delimiter"), pattern);
}

Value format_nested(Context& context, const Args& args) {
  Dict options = context.opts.as_dict();
  options.set("color", false);
  std::string text;
  output::append_nested(text, args["data"], output::Palette(options), 0, false);
  return trim_right(text);
}

constexpr Param kData = {"data", "Any value."};

constexpr FunctionDef kFunctions[] = {
    {"brine.filter",
     "Apply a Jinja filter.",
     {{"name", "Which."}, {"args", "Its subject, and further arguments."}, {"kwargs", "Its keywords."}},
     apply_filter},
    {"brine.load_yaml",
     "Read YAML in Salt's dialect.",
     {{"text", "The YAML."}},
     [](Context&, const Args& args) { return yaml::load(args["text"].as_str()); }},
    {"brine.load_argument",
     "Read a word as the command line does.",
     {{"text", "The word."}},
     [](Context&, const Args& args) { return yaml::load_argument(args["text"].as_str()); }},
    {"brine.dump_yaml", "Write YAML.", {kData, {"options", "PyYAML's keywords."}}, dump_yaml},
    {"brine.is_true",
     "Whether it is a positive number, or text that spells one or `true`.",
     {kData},
     [](Context&, const Args& args) { return Value(means_true(args["data"])); }},
    {"brine.subdict_match",
     "Match as grain targets do.",
     {kData,
      {"expression", "Keys, then a pattern."},
      {"delimiter", "What separates them."},
      {"regex", "The pattern is a regular expression."},
      {"exact", "It is plain text."}},
     match_nested},
    {"brine.format_nested", "The text of the nested outputter, without colour.", {kData}, format_nested},
};

}  // namespace

void add_python_utils(Registry& registry) { registry.add(kFunctions, Plugin::Util); }

}  // namespace brine
