// The system execution module: power, the clock and the machine's names.
#include <ctime>

#include "base/regex.h"
#include "base/time.h"
#include "func/registry.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"

namespace brine {
namespace {

constexpr const char* kMachineInfo = "/etc/machine-info";

Value shut_down(Context& context, const Args& args, const char* option) {
  return change_with_tool(context, {"shutdown", option, args.flag("at_time") ? operand(args, "at_time") : "now"});
}

// As +HHMM, or empty for the machine's own zone. YAML makes a number of it.
std::string offset_in(const Args& args) {
  const Value& given = args["utc_offset"];
  if (given.is_none()) return "";
  const std::string text = given.is_int() ? fmt::format("{:+05}", given.as_int()) : args.text("utc_offset");
  if (!Regex(R"([+-]?\d\d[0-5]\d)").full_match(text)) Args::reject("utc_offset", "Invalid UTC offset");
  return text.size() == 4 ? "+" + text : text;
}

std::string now_as(const Args& args, std::string_view format) {
  const std::string offset = offset_in(args);
  if (offset.empty()) return format_time(Clock::now(), format);
  const int64_t digits = *parse_int(offset);
  return format_time(Clock::now() + std::chrono::minutes(digits / 100 * 60 + digits % 100), format, Zone::Utc);
}

bool has_settable_clock() {
  return host::which("hwclock") && ask_tool({{"hwclock", "--test", "--systohc"}}).status == 0;
}

// `moment` is as date reads it, which also refuses a day that the month lacks.
Value set_clock(Context& context, const Args& args, const std::string& moment) {
  change_with_tool(context, {"date", "--set=" + std::string(trim(moment + " " + offset_in(args)))});
  if (has_settable_clock()) run_tool(context, {{"hwclock", "--systohc"}});
  return true;
}

// The text in `format`, if it is in one of `formats`.
std::optional<std::string> reformatted(const std::string& text, std::initializer_list<const char*> formats,
                                       const char* format) {
  for (const char* candidate : formats) {
    tm fields{};
    const char* end = strptime(text.c_str(), candidate, &fields);
    char buffer[32] = {};
    // %Y would take the first two digits of 12-31-30 for a year.
    const bool is_plausible = !contains(candidate, "%Y") || fields.tm_year >= 70;
    if (end && *end == '\0' && is_plausible && strftime(buffer, sizeof buffer, format, &fields) > 0) return buffer;
  }
  return std::nullopt;
}

Value set_time(Context& context, const Args& args) {
  const auto time = reformatted(args.text("newtime"), {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"}, "%H:%M:%S");
  return time ? set_clock(context, args, now_as(args, "%Y-%m-%d ") + *time) : Value(false);
}

Value set_date(Context& context, const Args& args) {
  const auto date = reformatted(args.text("newdate"),
                                {"%Y-%m-%d", "%m-%d-%Y", "%m-%d-%y", "%m/%d/%Y", "%m/%d/%y", "%Y/%m/%d"}, "%Y-%m-%d");
  if (!date) Args::reject("newdate", "Invalid date format");
  return set_clock(context, args, *date + now_as(args, " %H:%M:%S"));
}

Value set_date_and_time(Context& context, const Args& args) {
  std::string format = "%Y-%m-%d %H:%M:%S";
  for (const auto& [parameter, field] : {std::pair("years", "%Y"),
                                         {"months", "%m"},
                                         {"days", "%d"},
                                         {"hours", "%H"},
                                         {"minutes", "%M"},
                                         {"seconds", "%S"}}) {
    if (!args[parameter].is_none()) format = replace_all(format, field, fmt::format("{:02}", args.integer(parameter)));
  }
  return set_clock(context, args, now_as(args, format));
}

// systemd-hostnamed reads the file again when it changes.
Value set_description(Context&, const Args& args) {
  const std::string line = replace_all(replace_all(args.text("desc"), "\n", "\\n"), "\t", "\\t");
  write_settings(kMachineInfo,
                 with_shell_variable(read_settings(kMachineInfo), "PRETTY_HOSTNAME", double_quoted(line)));
  return true;
}

Value description(Context&, const Args&) {
  const std::optional<std::string> line = shell_variable(read_settings(kMachineInfo), "PRETTY_HOSTNAME");
  return line ? Value(replace_all(replace_all(*line, "\\n", "\n"), "\\t", "\t")) : Value(false);
}

constexpr Param kWhen{"at_time=None", "In how many minutes, or at what time. By default, now."};
constexpr Param kOffset{"utc_offset=None", "Such as '+0530'. By default, that of the machine's zone."};

constexpr FunctionDef kFunctions[] = {
    {"system.halt",
     "Halt the machine. Not tried on the real thing.",
     {},
     [](Context& context, const Args&) -> Value { return change_with_tool(context, {"halt"}); }},
    {"system.poweroff",
     "Switch the machine off. Not tried on the real thing.",
     {},
     [](Context& context, const Args&) -> Value { return change_with_tool(context, {"poweroff"}); }},
    {"system.init",
     "Change the run level. Not tried on the real thing.",
     {{"runlevel", "Such as 3."}},
     [](Context& context, const Args& args) -> Value {
       return change_with_tool(context, {"init", operand(args, "runlevel")});
     }},
    {"system.reboot",
     "Reboot the machine. Not tried on the real thing.",
     {kWhen},
     [](Context& context, const Args& args) { return shut_down(context, args, "-r"); }},
    {"system.shutdown",
     "Shut the machine down. Not tried on the real thing.",
     {kWhen},
     [](Context& context, const Args& args) { return shut_down(context, args, "-h"); }},
    {"system.get_system_time",
     "The time, such as 01:30:00 PM.",
     {kOffset},
     [](Context&, const Args& args) -> Value { return now_as(args, "%I:%M:%S %p"); }},
    {"system.get_system_date",
     "The date, such as Fri 12/31/2027.",
     {kOffset},
     [](Context&, const Args& args) -> Value { return now_as(args, "%a %m/%d/%Y"); }},
    {"system.get_system_date_time",
     "The date and time, such as 2027-12-31 13:30:00.",
     {kOffset},
     [](Context&, const Args& args) -> Value { return now_as(args, "%Y-%m-%d %H:%M:%S"); }},
    {"system.set_system_time",
     "Set the time of day. False if it cannot be read. Not tried on the real thing.",
     {{"newtime", "Such as '13:30' or '1:30:00 PM'."}, kOffset},
     set_time},
    {"system.set_system_date",
     "Set the date. Not tried on the real thing.",
     {{"newdate", "Such as 2027-12-31 or 12/31/27."}, kOffset},
     set_date},
    {"system.set_system_date_time",
     "Set the clock. What is not given stays as it is. Not tried on the real thing.",
     {{"years=None", "The year."},
      {"months=None", "The month."},
      {"days=None", "The day."},
      {"hours=None", "The hour."},
      {"minutes=None", "The minute."},
      {"seconds=None", "The second."},
      kOffset},
     set_date_and_time},
    {"system.has_settable_hwclock",
     "Whether there is a hardware clock that can be set.",
     {},
     [](Context&, const Args&) { return Value(has_settable_clock()); }},
    {"system.get_computer_desc", "The machine's description, or False.", {}, description},
    {"system.set_computer_desc", "Describe the machine.", {{"desc", "Any text."}}, set_description},
    {"system.get_computer_name",
     "The same as network.get_hostname.",
     {},
     [](Context& context, const Args&) { return context.call("network.get_hostname"); }},
    {"system.set_computer_name",
     "The same as network.mod_hostname.",
     {{"hostname", "The machine's new name."}},
     [](Context& context, const Args& args) { return context.call("network.mod_hostname", {args["hostname"]}); }},
};

}  // namespace

void add_power_and_clock_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
