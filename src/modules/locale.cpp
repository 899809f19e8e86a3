// The locale and timezone execution modules.
#include <algorithm>
#include <ctime>

#include "base/log.h"
#include "base/regex.h"
#include "base/time.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/tree.h"
#include "modules/arguments.h"
#include "modules/file/backups.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"

namespace brine {
namespace {

constexpr const char* kLocalTime = "/etc/localtime";
constexpr const char* kClockSettings = "/etc/adjtime";
constexpr const char* kLocalesToBuild = "/etc/locale.gen";

bool is_debian(const Context& context) { return context.grain("os_family") == "Debian"; }

// language_TERRITORY.codeset@modifier, and after a space the name of a character map.
struct Locale {
  std::string language, codeset, modifier, charmap;

  static Locale parse(std::string_view text) {
    const Partition name = partition(trim(text), " ");
    const Partition variant = partition(name.before, "@");
    const Partition base = partition(variant.before, ".");
    const Partition language = partition(base.before, "_");
    return {std::string(language.before) + (language.found ? "_" : "") + ascii_upper(language.after),
            std::string(base.after), variant.found ? "@" + std::string(variant.after) : "",
            std::string(trim(name.after))};
  }
  std::string name() const { return language + (codeset.empty() ? "" : ".") + codeset + modifier; }
  // As `locale -a` prints it.
  std::string normalized() const {
    return Locale{language, replace_all(ascii_lower(codeset), "-", ""), modifier}.name();
  }
};

std::string locale_file(const Context& context) {
  for (const char* path : {"/etc/locale.conf", "/etc/default/locale"}) {
    if (host::exists(path)) return path;
  }
  return is_debian(context) ? "/etc/default/locale" : "/etc/locale.conf";
}

// localectl drops every variable that it is not given.
bool set_through_systemd(const std::string& settings, const std::string& locale) {
  Strings argv = {"localectl", "set-locale", "LANG=" + locale};
  for (const std::string_view line : split_lines(settings)) {
    const std::string name(partition(trim(line), "=").before);
    if (name != "LANGUAGE" && !name.starts_with("LC_")) continue;
    argv.push_back(name + "=" + shell_variable(settings, name).value_or(""));
  }
  return is_booted_with_systemd() && host::which("localectl") && ask_tool({argv}).status == 0;
}

Value set_locale(Context& context, const Args& args) {
  const std::string locale = operand(args, "locale");
  const std::string file = locale_file(context);
  if (set_through_systemd(read_settings(file), locale)) return true;
  if (!host::exists(file) && host::which("update-locale")) change_with_tool(context, {"update-locale"});
  if (host::exists(file)) file::copy_exactly(file, file + ".bak");
  write_settings(file, with_shell_variable(read_settings(file), "LANG", double_quoted(locale)));
  return true;
}

std::string installed_locales() { return ask_tool({{"locale", "-a"}}).out; }

bool is_installed(const Locale& locale) {
  const std::string installed = installed_locales();
  return std::ranges::any_of(split_lines(installed), [wanted = locale.normalized()](std::string_view line) {
    return Locale::parse(line).normalized() == wanted;
  });
}

// The locale as glibc spells it, with its character map. Nullopt if there is nothing to build it from.
std::optional<Locale> buildable(Locale wanted) {
  const std::string supported = read_settings("/usr/share/i18n/SUPPORTED");
  for (const std::string_view line : split_lines(supported)) {
    Locale known = Locale::parse(line);
    if (known.normalized() == wanted.normalized() && (wanted.charmap.empty() || wanted.charmap == known.charmap)) {
      return known;
    }
  }
  if (wanted.charmap.empty()) wanted.charmap = ascii_lower(wanted.codeset) == "utf8" ? "UTF-8" : wanted.codeset;
  const bool has_source = host::is_file("/usr/share/i18n/locales/" + wanted.language + wanted.modifier);
  return has_source && !wanted.charmap.empty() ? std::optional(wanted) : std::nullopt;
}

// An upgrade of the C library builds those that are listed in the file, and removes the others.
void keep_at_upgrades(Context& context, const Locale& locale) {
  if (!host::exists(kLocalesToBuild)) return;
  const std::string entry = locale.name() + " " + locale.charmap;
  const std::string pattern = Regex::escape(entry) + "\\s*$";
  if (Regex("^[ \t]*" + pattern, Regex::kMultiline).search(host::read_file(kLocalesToBuild))) return;
  context.call("file.replace", {kLocalesToBuild, "^\\s*#\\s*" + pattern, entry + "\n"},
               {{"append_if_not_found", true}});
}

// locale-gen would build every other locale again too, at a second or two each.
Value generate_locale(Context& context, const Args& args) {
  const std::optional<Locale> locale = buildable(Locale::parse(operand(args, "locale")));
  if (!locale) {
    log::error("The locale '{}' is not among those in /usr/share/i18n", args["locale"]);
    return false;
  }
  Strings argv = {"localedef", "--inputfile=" + locale->language + locale->modifier, "--charmap=" + locale->charmap};
  if (host::exists("/usr/share/locale/locale.alias")) argv.emplace_back("--alias-file=/usr/share/locale/locale.alias");
  argv += {"--force", args.flag("verbose") ? "--verbose" : "--quiet", locale->name()};
  const host::Finished done = run_tool(context, {argv});
  const bool is_built = is_installed(*locale);
  if (is_built) keep_at_upgrades(context, *locale);
  return args.flag("verbose") ? Value(as_run_all(done)) : Value(is_built);
}

std::optional<std::string> linked_zone() {
  const std::string target = host::is_symlink(kLocalTime) ? host::read_link(kLocalTime) : "";
  const Partition parts = partition(target, "zoneinfo/");
  return parts.found ? std::optional<std::string>(parts.after) : std::nullopt;
}

Value zone_name(Context&, const Args&) {
  if (const std::optional<std::string> name = linked_zone()) return *name;
  if (const std::optional<std::string> name = host::try_read_file("/etc/timezone")) return trim(*name);
  if (host::exists(kLocalTime)) fail(Fault::Command, "Unable to get timezone");
  return "UTC";
}

std::string zone_file(const Args& args) { return "/usr/share/zoneinfo/" + operand(args, "timezone"); }

Value is_in_zone(Context&, const Args& args) {
  if (const std::optional<std::string> name = linked_zone()) return args["timezone"] == *name;
  const std::string file = zone_file(args);
  return host::is_file(kLocalTime) && host::is_file(file) && host::same_contents(kLocalTime, file);
}

Value set_zone(Context& context, const Args& args) {
  const std::string zone = args.text("timezone");
  const std::string file = zone_file(args);
  if (contains(zone, "..") || !host::is_file(file) || host::read_part(file, 0, 4) != "TZif") {
    fail_for("timezone", "Zone does not exist: " + file);
  }
  // It tells the running services, but fails in many containers.
  if (is_booted_with_systemd() && host::which("timedatectl")) ask_tool({{"timedatectl", "set-timezone", zone}});
  host::put_symlink(file, kLocalTime);
  if (is_debian(context) || host::exists("/etc/timezone")) host::write_file("/etc/timezone", zone + "\n");
  const std::string clock = read_settings("/etc/sysconfig/clock");
  for (const char* name : {"ZONE", "TIMEZONE"}) {
    if (!shell_variable(clock, name)) continue;
    host::write_file("/etc/sysconfig/clock", with_shell_variable(clock, name, double_quoted(zone)));
  }
  tzset();
  ++context.changes_made();
  return true;
}

// As in adjtime(5): two lines about drift, then UTC or LOCAL.
Value hardware_clock(Context&, const Args&) {
  const std::string settings = read_settings(kClockSettings);
  const Views lines = split_lines(settings);
  return lines.size() > 2 && trim(lines[2]) == "LOCAL" ? "localtime" : "UTC";
}

Value set_hardware_clock(Context& context, const Args& args) {
  const bool is_local = choice(args, "clock", "UTC utc localtime") == "localtime";
  if (is_booted_with_systemd()) return tool_succeeds(context, {"timedatectl", "set-local-rtc", is_local ? "1" : "0"});
  const std::string settings = read_settings(kClockSettings);
  Views lines = split_lines(settings);
  if (lines.size() < 2) lines = {"0.0 0 0.0", "0"};
  host::write_file(kClockSettings, fmt::format("{}\n{}\n{}\n", lines[0], lines[1], is_local ? "LOCAL" : "UTC"));
  return true;
}

constexpr Param kLocale{"locale", "Such as en_US.UTF-8."};
constexpr Param kZone{"timezone", "Such as Europe/Oslo."};

constexpr FunctionDef kFunctions[] = {
    {"locale.get_locale",
     "The system's LANG, or ''.",
     {},
     [](Context& context, const Args&) -> Value {
       return shell_variable(read_settings(locale_file(context)), "LANG").value_or("");
     }},
    {"locale.set_locale", "Set the system's LANG.", {kLocale}, set_locale},
    {"locale.list_avail",
     "The locales that are installed.",
     {},
     [](Context&, const Args&) { return lines_in(installed_locales()); }},
    {"locale.avail",
     "Whether a locale is installed.",
     {kLocale},
     [](Context&, const Args& args) { return Value(is_installed(Locale::parse(args.text("locale")))); }},
    {"locale.gen_locale",
     "Build a locale, and list it in /etc/locale.gen where there is one.",
     {{"locale", "Such as en_US.UTF-8 or 'en_IE@euro ISO-8859-15'."},
      {"**kwargs", ""},
      {"verbose=False", "Return the output of localedef instead of whether it worked."}},
     generate_locale},
    {"timezone.get_zone", "The system's time zone, such as Europe/Oslo.", {}, zone_name},
    {"timezone.get_zonecode",
     "The time zone's abbreviation now, such as CET.",
     {},
     [](Context&, const Args&) -> Value { return format_time(Clock::now(), "%Z"); }},
    {"timezone.get_offset",
     "The offset from UTC now, such as +0100.",
     {},
     [](Context&, const Args&) -> Value { return format_time(Clock::now(), "%z"); }},
    {"timezone.zone_compare", "Whether the system is in this time zone.", {kZone}, is_in_zone},
    {"timezone.set_zone", "Set the system's time zone.", {kZone}, set_zone},
    {"timezone.get_hwclock", "What the hardware clock keeps: UTC or localtime.", {}, hardware_clock},
    {"timezone.set_hwclock",
     "Set what the hardware clock keeps.",
     {{"clock", "UTC or localtime."}},
     set_hardware_clock},
};

}  // namespace

void add_locale_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
