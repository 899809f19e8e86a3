#include "modules/cron/crontab.h"

#include <unistd.h>

#include <algorithm>

#include "base/random.h"
#include "host/accounts.h"
#include "host/process.h"
#include "modules/one_line.h"

namespace brine::cron {
namespace {

constexpr std::string_view kMarker = "# Lines below here are managed by Salt, do not edit";
constexpr std::string_view kIdentifierTag = "SALT_CRON_IDENTIFIER";
constexpr std::string_view kNoIdentifier = "NO ID SET";  // Old versions of Salt wrote this.
constexpr std::string_view kDisabled = "#DISABLED#";
constexpr std::string_view kEmptyValue = R"("")";

struct Range {
  int64_t low, high;
};

// What "random" picks from, for each time field. Every month has a 28th.
constexpr Range kRandomRanges[] = {{0, 59}, {0, 23}, {1, 28}, {1, 12}, {0, 6}};

std::optional<Job> parse_job(std::string_view line) {
  Job job{.disabled = line.starts_with(kDisabled), .line = std::string(line)};
  std::string_view rest = trim_left(line.substr(job.disabled ? kDisabled.size() : 0));
  if (rest.find_first_of("@*0123456789") != 0) return std::nullopt;
  const size_t field_count = rest.starts_with('@') ? 1 : kTimeFields.size();
  while (job.schedule.size() < field_count) {
    const size_t end = rest.find_first_of(kWhitespace);
    if (end == std::string_view::npos) return std::nullopt;
    job.schedule.emplace_back(rest.substr(0, end));
    rest = trim_left(rest.substr(end));
  }
  job.command = rest;
  return job;
}

// Takes a job's comment and identifier from the comment lines above it.
void annotate(Job& job, const Views& lines) {
  Views comment;
  for (const std::string_view line : lines) {
    const auto [text, identifier, is_tagged] = partition(trim_left(line, "# "), kIdentifierTag);
    comment.push_back(is_tagged ? trim_right(text) : text);
    if (identifier.size() > 1) job.identifier = identifier.substr(1);
  }
  if (!comment.empty()) job.comment = join(comment, "\n");
}

std::string comment_lines(const Job& job) {
  if (!job.comment && !job.identifier) return "";
  const std::string whole = job.comment.value_or("");
  const std::string_view comment = job.is_special() ? trim_right(whole) : whole;
  std::string text = "#";
  if (!comment.empty()) text += " " + replace_all(comment, "\n", "\n# ");
  if (job.identifier) text += fmt::format(" {}:{}", kIdentifierTag, *job.identifier);
  return text + "\n";
}

// Comments are compared as they would be read back, or one that starts with a '#' would never be settled.
bool has_same_annotation(const Job& first, const Job& second) {
  const auto read_back = [](const Job& job) {
    Job copy;
    const std::string lines = comment_lines(job);
    annotate(copy, split_lines(lines));
    return std::pair(copy.comment.value_or(""), copy.identifier);
  };
  return read_back(first) == read_back(second);
}

std::string job_lines(const Job& job) {
  if (!job.line.empty()) return comment_lines(job) + job.line + "\n";
  return fmt::format("{}{}{} {}\n", comment_lines(job), job.disabled ? kDisabled : "", join(job.schedule, " "),
                     job.command);
}

std::optional<Range> range_in(std::string_view field) {
  const Partition parts = partition(field, ":");
  if (!is_digits(parts.before) || !is_digits(parts.after)) return std::nullopt;
  const std::optional<int64_t> first = parse_int(parts.before);
  const std::optional<int64_t> second = parse_int(parts.after);
  if (!first || !second) return std::nullopt;
  return Range{std::min(*first, *second), std::max(*first, *second)};
}

bool satisfies(std::string_view actual, std::string_view wanted) {
  if (wanted == "random") return actual != "*";
  const std::optional<Range> range = range_in(wanted);
  if (!range) return actual == wanted;
  const std::optional<int64_t> number = parse_int(actual);
  return number && range->low <= *number && *number <= range->high;
}

// Makes the random choices, keeping any that `old` has made already.
void settle_schedule(Job& job, const Job* old) {
  if (job.is_special()) return;
  for (size_t index = 0; index < job.schedule.size(); ++index) {
    std::string& field = job.schedule[index];
    if (old && !old->is_special() && satisfies(old->schedule[index], field)) {
      field = old->schedule[index];
    } else if (const std::optional<Range> range = field == "random" ? kRandomRanges[index] : range_in(field)) {
      field = std::to_string(range->low + Random().below(static_cast<uint64_t>(range->high - range->low) + 1));
    }
  }
}

// Not through ask_tool, which trims output and replaces bytes that are not UTF-8: both would alter the user's lines.
host::Finished run_crontab(const std::string& user, const char* action, std::optional<std::string> input = {}) {
  host::Command command{.argv = {host::which("crontab").value_or("crontab")},
                        .env = {{"LC_ALL", "C"}},
                        .cwd = "/",
                        .input = std::move(input)};
  // Only root may use -u, even to name oneself.
  const std::optional<host::User> account = host::user_named(user);
  if (!account || account->uid != ::geteuid()) command.argv.insert(command.argv.end(), {"-u", user});
  command.argv.emplace_back(action);
  return host::run(command);
}

}  // namespace

std::optional<std::string> without_crontab(Context&) {
  if (host::which("crontab")) return std::nullopt;
  return "Cannot load cron module: crontab command not found";
}

std::string read_crontab(const std::string& user) {
  if (!host::user_named(user)) return "";
  const host::Finished done = run_crontab(user, "-l");
  // To take any other failure for an empty crontab would wipe the real one at the next write.
  if (done.status != 0 && !contains(done.err, "no crontab for")) {
    fail(Fault::Command, "Cannot read the crontab of {}: {}", user, trim(done.err));
  }
  if (!done.out.starts_with("# DO NOT EDIT THIS FILE - edit the master and reinstall.")) return done.out;
  return std::string(split(done.out, "\n", 3).back());
}

bool Job::is_known_as(std::string_view other_command, const std::optional<std::string>& other_identifier) const {
  return identifier && identifier != kNoIdentifier ? identifier == other_identifier : command == other_command;
}

Crontab Crontab::of(const std::string& user) {
  const std::string text = read_crontab(user);
  Views lines = split(text, "\n");
  if (lines.back().empty()) lines.pop_back();
  const auto marker = std::ranges::find(lines, kMarker);
  Crontab table{.preamble = {lines.begin(), marker}};
  Views comments;
  for (const std::string_view line : std::span(marker, lines.end())) {
    if (line == kMarker || trim(line).empty()) continue;
    if (std::optional<Job> job = parse_job(line)) {
      annotate(*job, std::exchange(comments, {}));
      table.jobs.push_back(std::move(*job));
    } else if (trim_left(line).starts_with('#')) {
      comments.push_back(line);
    } else if (const auto [name, value, found] = partition(line, "="); found) {
      table.variables.push_back({std::string(name), std::string(value)});
    } else {
      table.leftovers.emplace_back(line);
    }
  }
  table.leftovers.insert(table.leftovers.end(), comments.begin(), comments.end());
  return table;
}

std::optional<std::string> Crontab::save(Context& context, const std::string& user) const {
  std::string text;
  for (const std::string& line : preamble) text += line + "\n";
  text += fmt::format("{}\n", kMarker);
  for (const auto& [name, value] : variables) text += fmt::format("{}={}\n", name, value.empty() ? kEmptyValue : value);
  for (const bool special : {false, true}) {
    for (const Job& job : jobs) {
      if (job.is_special() == special) text += job_lines(job);
    }
  }
  for (const std::string& line : leftovers) text += line + "\n";
  const host::Finished done = write_crontab(context, user, std::move(text));
  return done.status == 0 ? std::nullopt : std::optional<std::string>(trim(done.err));
}

host::Finished write_crontab(Context& context, const std::string& user, std::string text) {
  ++context.changes_made();
  host::Finished done = run_crontab(user, "-", std::move(text));
  if (done.status != 0) context.retcode() = done.status;
  return done;
}

Change Crontab::set_job(Job wanted) {
  const auto old =
      std::ranges::find_if(jobs, [&](const Job& job) { return job.is_known_as(wanted.command, wanted.identifier); });
  const bool is_new = old == jobs.end();
  settle_schedule(wanted, is_new ? nullptr : &*old);
  if (!is_new) {
    if (!wanted.comment) wanted.comment = old->comment;
    if (wanted.schedule == old->schedule && wanted.command == old->command && wanted.disabled == old->disabled &&
        has_same_annotation(wanted, *old)) {
      return Change::None;
    }
    jobs.erase(old);
  }
  jobs.push_back(std::move(wanted));
  return is_new ? Change::Added : Change::Updated;
}

Change Crontab::set_variable(const std::string& name, const std::string& value) {
  const Variable* in_force = nullptr;
  for (const Variable& variable : variables) {
    if (trim(variable.name) == name) in_force = &variable;
  }
  if (in_force && (in_force->value == value || (value.empty() && in_force->value == kEmptyValue))) return Change::None;
  const bool existed = remove_variable(name);
  variables.push_back({name, value});
  return existed ? Change::Updated : Change::Added;
}

bool Crontab::remove_jobs(const Job& pattern) {
  const auto fits = [](const std::string& actual, const std::string& wanted) {
    return wanted.empty() || satisfies(actual, wanted);
  };
  const auto matches = [&](const Job& job) {
    return job.is_known_as(pattern.command, pattern.identifier) &&
           std::ranges::equal(job.schedule, pattern.schedule, fits);
  };
  return std::erase_if(jobs, matches) > 0;
}

bool Crontab::remove_variable(std::string_view name) {
  return std::erase_if(variables, [&](const Variable& variable) { return trim(variable.name) == name; }) > 0;
}

Job job_from(const Args& args, std::string_view command_parameter, const Value& identifier, bool is_special) {
  Job job{.command = one_line(args, command_parameter)};
  if (identifier.truthy()) job.identifier = one_line("identifier", str(identifier));
  const auto word = [&](std::string_view parameter) {
    std::string text = args[parameter].is_none() ? "" : one_line(args, parameter);
    // A second word would shift the fields after it into the command.
    if (split_words(text).size() > 1) Args::reject(parameter, fmt::format("'{}' cannot have spaces", parameter));
    return text;
  };
  if (is_special) {
    job.schedule = {word("special")};
  } else {
    for (const std::string_view field : kTimeFields) job.schedule.push_back(ascii_lower(word(field)));
  }
  return job;
}

Job whole_job_from(const Args& args, std::string_view command_parameter, const Value& identifier, bool is_special) {
  Job job = job_from(args, command_parameter, identifier, is_special);
  if (job.command.empty()) Args::reject(command_parameter, "A cron job needs a command");
  if (is_special && !job.schedule.front().starts_with('@')) {
    Args::reject("special", "'special' must be a word such as @reboot or @daily");
  }
  for (size_t index = 0; index < job.schedule.size(); ++index) {
    if (job.schedule[index].empty()) Args::reject(kTimeFields[index], fmt::format("'{}' is empty", kTimeFields[index]));
  }
  job.comment = args.optional_text("comment");
  job.disabled = args.flag("commented");
  return job;
}

Variable variable_from(const Args& args) {
  const std::string name = one_line(args, "name");
  if (name.find_first_of("= \t") != std::string::npos || name.find_first_of("#@*0123456789") == 0 || name.empty()) {
    Args::reject("name", fmt::format("'{}' cannot be the name of a variable in a crontab", name));
  }
  return {name, one_line("value", args.optional_text("value").value_or(""))};
}

}  // namespace brine::cron
