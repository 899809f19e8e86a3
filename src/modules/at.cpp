// The at execution module: commands that run once, later.
#include "modules/at.h"

#include <algorithm>

#include "base/regex.h"
#include "func/registry.h"
#include "modules/one_line.h"
#include "modules/system_tool.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr std::string_view kTagMarker = "### SALT: ";

// A job's script never changes, so it is read once. Its line in the queue tells it from a later job with that id.
Value tag_of(const Context& context, std::string_view id, std::string_view line) {
  struct Tags {
    Dict by_line;
  };
  Dict& tags = context.memo.get<Tags>().by_line;
  if (!tags.contains(line)) {
    const std::string script = ask_tool({{"at", "-c", std::string(id)}}).out;
    tags.set(line, partition(partition(script, fmt::format("\n{}", kTagMarker)).after, "\n").before);
  }
  return tags.at(line);
}

// atq prints "7\tSat Jan  2 15:00:00 2027 a root" or, when older, "7\t2027-01-02 15:00 a root".
std::optional<Dict> job_on(const Context& context, std::string_view line) {
  const Views words = split_words(line);
  if (words.size() != 8 && words.size() != 5) return std::nullopt;
  const size_t month = std::string_view("JanFebMarAprMayJunJulAugSepOctNovDec").find(words[2]) / 3 + 1;
  const bool is_long = words.size() == 8;
  return Dict{{"job", parse_int(words[0])},
              {"date", is_long ? fmt::format("{}-{:02}-{:0>2}", words[5], month, words[3]) : std::string(words[1])},
              {"time", words[is_long ? 4 : 2]},
              {"queue", words[words.size() - 2]},
              {"user", words.back()},
              {"tag", tag_of(context, words[0], line)}};
}

List jobs(const Context& context, const Value& tag_or_id) {
  List found;
  const std::string listing = read_tool({"atq"});
  for (const std::string_view line : split_lines(listing)) {
    const std::optional<Dict> job = job_on(context, line);
    if (job && (!tag_or_id.truthy() || job->get("tag") == tag_or_id || job->get("job") == tag_or_id))
      found.emplace_back(*job);
  }
  std::ranges::sort(found, {}, [](const Value& job) { return job.as_dict().get("job").as_int(); });
  return found;
}

Value schedule(Context& context, const Args& args) {
  const Strings words = to_strings(args.rest());
  if (words.size() < 2) return Dict{{"jobs", List()}};
  const std::string heading = args.flag("tag") ? fmt::format("{}{}\n", kTagMarker, one_line(args, "tag")) : "";
  const host::Finished done = run_tool(context, {.argv = {"at", checked_operand("timespec", words[0])},
                                                 .input = heading + join(std::span(words).subspan(1), " ") + "\n",
                                                 .user = args.optional_text("runas")});
  const auto added = Regex(R"(^job (\d+) at )", Regex::kMultiline).search(done.err);
  if (added) return Dict{{"jobs", jobs(context, parse_int(added->group(1)))}};
  return Dict{{"jobs", List()}, {"error", done.err.ends_with("Garbled time") ? "invalid timespec" : done.err}};
}

Value remove_jobs(Context& context, const Args& args) {
  const Strings given = to_strings(args.rest());
  const bool takes_all = !given.empty() && given[0] == "all";
  const Value tag = takes_all && given.size() > 1 ? Value(given[1]) : Value();
  Strings ids;
  for (const Value& job : jobs(context, tag)) {
    const std::string id = str(job.as_dict().get("job"));
    if (takes_all || std::ranges::count(given, id) > 0) ids.push_back(id);
  }
  Strings argv = {"atrm"};
  argv += ids;
  if (!ids.empty()) change_with_tool(context, argv);
  return Dict{{"jobs", Dict{{"removed", Value::list_of(ids)}, {"tag", tag}}}};
}

bool passes_filters(const Dict& job, const Args& args) {
  for (const auto& [parameter, field] : {std::pair("tag", "tag"), {"runas", "user"}}) {
    if (!args[parameter].is_none() && job.get(field) != args.text(parameter)) return false;
  }
  const std::string moment = replace_all(fmt::format("{}-{}", job.get("date"), job.get("time")), ":", "-");
  for (const auto& [unit, due] : named_fields({"year", "month", "day", "hour", "minute"}, split(moment, "-"))) {
    if (args[unit.as_str()].is_none()) continue;
    const int64_t wanted = args.integer(unit.as_str());
    if (parse_int(due.as_str()) != (unit == "year" && wanted < 100 ? 2000 + wanted : wanted)) return false;
  }
  return true;
}

Value matching_jobs(Context& context, const Args& args) {
  reject_other_keywords(args);
  List found = jobs(context, {});
  std::erase_if(found, [&](const Value& job) { return !passes_filters(job.as_dict(), args); });
  return Dict{{"jobs", found}};
}

Value script_of(Context&, const Args& args) {
  const std::string script = ask_tool({{"at", "-c", operand(args, "jobid")}}).out;
  return script.empty() ? Value(Dict{{"error", fmt::format("invalid job id '{}'", args["jobid"])}}) : script;
}

constexpr FunctionDef kFunctions[] = {
    {"at.at",
     "Schedule a command.",
     {{"*args", "When, such as 'now + 5 minutes', and then the command."},
      {"**kwargs", ""},
      {"tag=None", "A name by which to find the job."},
      {"runas=None", "The user to run it as."}},
     schedule,
     {},
     needs<"at">},
    {"at.atq",
     "The jobs that are waiting.",
     {{"tag=None", "Only those with this tag or id."}},
     [](Context& context, const Args& args) -> Value { return Dict{{"jobs", jobs(context, args["tag"])}}; },
     {},
     needs<"at">},
    {"at.jobcheck",
     "The waiting jobs that fit a description.",
     {{"**kwargs", ""}},
     matching_jobs,
     at::kFilters,
     needs<"at">},
    {"at.atc", "The script of a job.", {{"jobid", "Its id."}}, script_of, {}, needs<"at">},
    {"at.atrm",
     "Remove jobs.",
     {{"*args", "Their ids. Or 'all', which a tag may follow."}},
     remove_jobs,
     {},
     needs<"at">},
};

}  // namespace

void add_at_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
