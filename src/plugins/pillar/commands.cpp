// Pillar and top data that a program prints.
#include "base/shell.h"
#include "codec/json.h"
#include "codec/yaml.h"
#include "func/registry.h"
#include "host/process.h"
#include "plugins/pillar/parameters.h"
#include "value/order.h"

namespace brine {
namespace {

Rendered output_of(Strings argv) {
  host::Finished done = host::run({.argv = std::move(argv)});
  if (done.status != 0) fail(Fault::Command, "the command ended with status {}: {}", done.status, trim(done.err));
  return Rendered::verbatim(make_source("<the command's output>", std::move(done.out)));
}

Value cmd_json(Context& /*context*/, const Args& args) {
  Strings argv = shell::split(args.text("command"));
  for (std::string& word : argv) word = replace_all(word, "%s", args.text("minion_id"));
  return json::load(output_of(std::move(argv)));
}

Value cmd_yaml(Context& /*context*/, const Args& args) {
  const std::string id = args.text("minion_id");
  // The %s may stand inside quotes, where no way of quoting the id would be right.
  if (contains(args.text("command"), "%s") && shell::quote(id) != id)
    fail(Fault::Command, "the minion id {} is not safe in a shell", repr(id));
  return yaml::load(output_of({"/bin/sh", "-c", replace_all(args.text("command"), "%s", id)}));
}

Value ext_nodes(Context& context, const Args& /*args*/) {
  Strings argv = shell::split(str(context.option("master_tops").as_dict().at("ext_nodes")));
  argv.push_back(str(context.option("id")));
  const Value node = yaml::load(output_of(std::move(argv)));
  const Value classes = node.truthy() ? node.as_dict().get("classes") : Value();
  if (!classes.truthy()) return Dict();
  return Dict{
      {node.as_dict().get("environment", "base"), classes.is_dict() ? classes.as_dict().keys() : listify(classes)}};
}

constexpr Param kCommandParams[] = {kMinionId, kPillarSoFar, {"command", "%s in it stands for the minion id."}};

constexpr FunctionDef kPillars[] = {
    {"cmd_json.ext_pillar", "The JSON that a program prints.", {}, cmd_json, kCommandParams},
    {"cmd_yaml.ext_pillar", "The YAML that a shell command prints.", {}, cmd_yaml, kCommandParams},
};

constexpr FunctionDef kTops[] = {
    {"ext_nodes.top",
     "The classes that an external node classifier prints.",
     {{"**kwargs", "opts and grains."}},
     ext_nodes},
};

}  // namespace

void add_command_sources(Registry& registry) {
  registry.add(kPillars, Plugin::Pillar);
  registry.add(kTops, Plugin::Top);
}

}  // namespace brine
