// A user's crontab, in Salt's layout: the user's own lines, a marker, then variables, timed jobs and special jobs.
#pragma once

#include <array>

#include "func/context.h"
#include "func/params.h"
#include "host/process.h"

namespace brine::cron {

inline constexpr std::array<std::string_view, 5> kTimeFields = {"minute", "hour", "daymonth", "month", "dayweek"};

struct Job {
  Strings schedule;  // The five time fields, or one word such as "@reboot".
  std::string command;
  std::optional<std::string> comment, identifier;
  bool disabled = false;
  std::string line;  // As it was read, so that an untouched job keeps its spacing. Empty for a new one.

  bool is_special() const { return schedule.size() == 1; }
  // A job with an identifier is known by that alone, and any other by its command.
  bool is_known_as(std::string_view other_command, const std::optional<std::string>& other_identifier) const;
};

struct Variable {
  std::string name, value;
};

enum class Change { None, Added, Updated };

// The methods that edit it change only this copy, until save().
struct Crontab {
  // Empty for a user who has none, or who does not exist yet.
  static Crontab of(const std::string& user);
  // Returns crontab's complaint if it refuses the new contents.
  std::optional<std::string> save(Context& context, const std::string& user) const;

  // The schedule may have "random" and "LOW:HIGH". A job that is there keeps its comment unless one is given.
  Change set_job(Job wanted);
  Change set_variable(const std::string& name, const std::string& value);
  // These return whether there was any. An empty field of `schedule` matches every value.
  bool remove_jobs(const Job& pattern);
  bool remove_variable(std::string_view name);

  Strings preamble;
  std::vector<Variable> variables;
  std::vector<Job> jobs;
  Strings leftovers;  // Lines below the marker that belong to no job or variable.
};

// The text of `crontab -l`.
std::string read_crontab(const std::string& user);
// Replaces the whole of it.
host::Finished write_crontab(Context& context, const std::string& user, std::string text);
std::optional<std::string> without_crontab(Context& context);

// The job that arguments describe. Its schedule is `special` or else the time fields, with None as an empty field.
Job job_from(const Args& args, std::string_view command_parameter, const Value& identifier, bool is_special);
// The same with `comment` and `commented`, and with nothing left open.
Job whole_job_from(const Args& args, std::string_view command_parameter, const Value& identifier, bool is_special);
Variable variable_from(const Args& args);

}  // namespace brine::cron
