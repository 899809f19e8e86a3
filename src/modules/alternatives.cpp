// The alternatives execution module.
#include "func/registry.h"
#include "host/files.h"
#include "modules/tool.h"

namespace brine {
namespace {

Value current_choice(Context&, const Args& args) {
  const std::string link = "/etc/alternatives/" + args.text("name");
  return host::is_symlink(link) ? Value(host::read_link(link)) : false;
}

host::Command command_for(Context& context, Strings words) {
  words.insert(words.begin(), context.grain("os_family") == "RedHat" ? "alternatives" : "update-alternatives");
  return {std::move(words)};
}

Value output_of(const host::Finished& done) { return done.status != 0 && !done.err.empty() ? done.err : done.out; }

Value change(Context& context, Strings words) {
  return output_of(run_tool(context, command_for(context, std::move(words))));
}

host::Finished display(Context& context, const Args& args) {
  return ask_tool(command_for(context, {"--display", args.text("name")}));
}

Value is_registered(Context& context, const Args& args) {
  return contains(display(context, args).out, fmt::format("\n{} - ", args.text("path")));
}

Value show_link(Context&, const Args& args) {
  for (const char* folder : {"/var/lib/dpkg/alternatives/", "/var/lib/alternatives/", "/var/lib/rpm/alternatives/"}) {
    // A group's record starts with its mode and its link.
    const std::string record = host::try_read_file(folder + args.text("name")).value_or("");
    if (const Views lines = split_lines(record); lines.size() > 1) return lines[1];
  }
  return false;
}

constexpr Param kPath{"path", "One of the group's choices."};
constexpr Param kName{"name", "The link group, such as `editor`."};

constexpr FunctionDef kFunctions[] = {
    {"alternatives.show_current", "The path that is chosen for a link group, or False.", {kName}, current_choice},
    {"alternatives.check_installed",
     "Whether a path is the one that is chosen.",
     {kName, kPath},
     [](Context& context, const Args& args) -> Value { return current_choice(context, args) == args["path"]; }},
    {"alternatives.check_exists", "Whether a path is among the choices.", {kName, kPath}, is_registered},
    {"alternatives.show_link", "The link that a group controls, or False.", {kName}, show_link},
    {.name = "alternatives.display",
     .doc = "A group's mode and choices, as text.",
     .params = {kName},
     .run = [](Context& context, const Args& args) { return output_of(display(context, args)); },
     .outputter = "txt"},
    {.name = "alternatives.install",
     .doc = "Add a choice to a group.",
     .params = {kName,
                {"link", "The link that the group controls."},
                kPath,
                {"priority", "In auto mode, the highest is chosen."}},
     .run =
         [](Context& context, const Args& args) {
           return change(context,
                         {"--install", args.text("link"), args.text("name"), args.text("path"), args.text("priority")});
         },
     .outputter = "txt"},
    {.name = "alternatives.remove",
     .doc = "Take a choice out of a group.",
     .params = {kName, kPath},
     .run = [](Context& context,
               const Args& args) { return change(context, {"--remove", args.text("name"), args.text("path")}); },
     .outputter = "txt"},
    {"alternatives.auto",
     "Let priority decide a group's choice.",
     {kName},
     [](Context& context, const Args& args) { return change(context, {"--auto", args.text("name")}); }},
    {"alternatives.set",
     "Choose a path, whatever its priority.",
     {kName, kPath},
     [](Context& context, const Args& args) {
       return change(context, {"--set", args.text("name"), args.text("path")});
     }},
};

}  // namespace

void add_alternatives_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
