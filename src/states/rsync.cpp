// The rsync state.
#include <algorithm>

#include "func/registry.h"
#include "host/files.h"

namespace brine {
namespace {

std::optional<std::string> without_rsync(Context& context) {
  return context.has_function("rsync.rsync") ? std::nullopt : std::optional("Command not found: rsync");
}

// rsync prints a heading and the files, then a blank line and its figures.
Outcome outcome_of(const std::string& output) {
  const Views parts = split(output, "\n\n");
  const std::string figures = replace_all(parts.back(), "  ", "\n");
  const Views lines = split_lines(parts[0]);
  Views copied, deleted;
  for (size_t i = 1; i < lines.size(); ++i) {
    const Partition words = partition(lines[i], " ");
    if (words.before == "deleting") deleted.push_back(words.after);
    if (words.before != "deleting") copied.push_back(lines[i]);
  }
  Outcome outcome = ok("- {}", join(split_lines(figures), "\n- "));
  if (copied.empty() && deleted.empty()) return outcome;
  for (auto& [heading, names] : {std::pair{"copied", &copied}, {"deleted", &deleted}}) {
    std::ranges::sort(*names);
    outcome.changes.as_dict().set(heading, names->empty() ? "N/A" : join(*names, "\n"));
  }
  return outcome;
}

Outcome synchronize(Context& context, const Args& args, bool only_ask) {
  if (args.flag("prepare") && !host::exists(args.text("name"))) {
    if (only_ask) return would("Destination directory {} would be created and filled.", args["name"]);
    host::make_directories(args.text("name"));
  }
  Dict keywords{{"dryrun", only_ask}, {"saltenv", context.saltenv()}};
  for (const char* name : {"delete", "force", "update", "passwordfile", "exclude", "excludefrom", "additional_opts"})
    keywords.set(name, args[name]);
  const Value report = context.call("rsync.rsync", {args["source"], args["name"]}, std::move(keywords));
  if (report.as_dict().get("retcode").truthy()) {
    // In a dry run, the source may be for an earlier state to make.
    return {only_ask ? std::nullopt : std::optional(false), report.as_dict().get("stderr")};
  }
  Outcome outcome = outcome_of(str(report.as_dict().get("stdout")));
  return only_ask && outcome.changes.truthy() ? would("{}", outcome.comment) : outcome;
}

Plan plan_synchronized(Context& context, const Args& args) {
  if (!host::exists(args.text("name")) && !args.flag("force") && !args.flag("prepare"))
    return failed("Destination directory {} was not found.", args["name"]).blame("name");
  return {[&] { return synchronize(context, args, true); },
          [&] { return synchronize(context, args, args.flag("dryrun")); }};
}

// clang-format off
constexpr StateDef kStates[] = {
    {"rsync.synchronized", "Keep a folder in step with another, through rsync -avz.",
     {{"name", "The destination."}, {"source", "The source. With a final slash, its contents."},
      {"delete=False", "Delete what the source lacks."}, {"force=False", "Replace folders that are not empty."},
      {"update=False", "Skip files that are newer at the destination."},
      {"passwordfile=None", "A file with the password for an rsync daemon."},
      {"exclude=None", "A pattern to leave out, or a list of them."}, {"excludefrom=None", "A file of such patterns."},
      {"prepare=False", "Make the destination if it is missing."}, {"dryrun=False", "Only report, even in a real run."},
      {"additional_opts=None", "A list of further options."}},
     plan_synchronized, nullptr, {}, without_rsync},
};
// clang-format on

}  // namespace

void add_rsync_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
