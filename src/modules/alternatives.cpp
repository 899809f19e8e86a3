// The functions of the alternatives execution module that read.
#include "func/registry.h"
#include "host/files.h"

namespace brine {
namespace {

Value current_choice(Context&, const Args& args) {
  const std::string link = "/etc/alternatives/" + args.text("name");
  return host::is_symlink(link) ? Value(host::read_link(link)) : false;
}

constexpr Param kName{"name", "The link group, such as `editor`."};

constexpr FunctionDef kFunctions[] = {
    {"alternatives.show_current", "The path that is chosen for a link group, or False.", {kName}, current_choice},
    {"alternatives.check_installed",
     "Whether a path is the one that is chosen.",
     {kName, {"path", "The path."}},
     [](Context& context, const Args& args) -> Value { return current_choice(context, args) == args["path"]; }},
};

}  // namespace

void add_alternatives_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
