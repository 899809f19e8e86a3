// The functions of the locale and timezone execution modules that read.
#include "base/time.h"
#include "func/registry.h"
#include "host/files.h"
#include "modules/tool.h"

namespace brine {
namespace {

Value system_locale(Context&, const Args&) {
  for (const char* path : {"/etc/locale.conf", "/etc/default/locale"}) {
    const std::string text = host::try_read_file(path).value_or("");
    for (const std::string_view line : split_lines(text)) {
      if (line.starts_with("LANG=")) return trim(partition(line, "=").after, "\"' ");
    }
  }
  return "";
}

Value zone_name(Context&, const Args&) {
  const std::string target = host::is_symlink("/etc/localtime") ? host::read_link("/etc/localtime") : "";
  if (const Partition parts = partition(target, "zoneinfo/"); parts.found) return parts.after;
  if (const std::optional<std::string> name = host::try_read_file("/etc/timezone")) return trim(*name);
  if (host::exists("/etc/localtime")) fail(Fault::Command, "Unable to get timezone");
  return "UTC";
}

constexpr FunctionDef kFunctions[] = {
    {"locale.get_locale", "The system's LANG, or ''.", {}, system_locale},
    {"locale.list_avail",
     "The locales that are installed.",
     {},
     [](Context&, const Args&) { return Value::list_of(split_lines(ask_tool({{"locale", "-a"}}).out)); }},
    {"timezone.get_zone", "The system's time zone, such as Europe/Oslo.", {}, zone_name},
    {"timezone.get_zonecode",
     "The time zone's abbreviation now, such as CET.",
     {},
     [](Context&, const Args&) -> Value { return format_time(Clock::now(), "%Z"); }},
    {"timezone.get_offset",
     "The offset from UTC now, such as +0100.",
     {},
     [](Context&, const Args&) -> Value { return format_time(Clock::now(), "%z"); }},
};

}  // namespace

void add_locale_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
