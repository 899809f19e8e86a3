// The kmod execution module: the kernel's modules, now and at boot.
#include "modules/kmod.h"

#include <sys/utsname.h>

#include <algorithm>
#include <set>

#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "modules/settings_file.h"
#include "modules/system_tool.h"

namespace brine {
namespace {

using Names = std::set<std::string>;

// From one of depmod's lists, whose lines start with a path such as kernel/fs/xfs/xfs.ko.xz.
Strings listed_in(std::string_view index) {
  utsname kernel{};
  uname(&kernel);
  const std::string text = read_settings(fmt::format("/lib/modules/{}/{}", kernel.release, index));
  Strings names;
  for (const std::string_view line : split_lines(text)) {
    if (const Partition file = partition(line, ".ko"); file.found) {
      names.push_back(kmod::name_in(path::basename(file.before)));
    }
  }
  return names;
}

Names available() {
  Strings names = listed_in("modules.dep");
  names += kmod::built_in();
  return {names.begin(), names.end()};
}

Names names_in(std::string_view text) {
  Names names;
  for (const std::string_view line : split_lines(text)) {
    const std::string name = kmod::name_in(line);
    if (!name.empty() && !name.starts_with('#') && !name.starts_with(';')) names.insert(name);
  }
  return names;
}

// A kernel without support for modules lacks the file.
std::string loaded_table() { return read_settings("/proc/modules"); }
Names loaded() { return names_in(loaded_table()); }

std::string boot_list(const Context& context) {
  return context.grain("systemd").truthy() ? "/etc/modules-load.d/salt_managed.conf" : "/etc/modules";
}

Value details(Context&, const Args&) {
  List modules;
  const std::string table = loaded_table();
  for (const std::string_view line : split_lines(table)) {
    const Views fields = split_words(line);
    if (fields.size() < 4) continue;
    Views users = split(fields[3], ",");
    std::erase_if(users, [](std::string_view user) { return user.empty() || user == "-" || user.starts_with('['); });
    modules.emplace_back(
        Dict{{"size", fields[1]}, {"module", fields[0]}, {"depcount", fields[2]}, {"deps", Value::list_of(users)}});
  }
  return modules;
}

// These two return whether the file changed.
bool add_to_boot_list(const std::string& file, const std::string& entry) {
  const std::string before = read_settings(file);
  if (names_in(before).contains(kmod::name_in(entry))) return false;
  std::string after;
  bool is_restored = false;
  for (const std::string_view line : split_lines(before, true)) {
    const bool restores = !is_restored && line.starts_with('#') && trim(line.substr(1)) == entry;
    after += restores ? entry + "\n" : std::string(line);
    is_restored |= restores;
  }
  if (!is_restored) append_line(after, entry);
  write_settings(file, after);
  return true;
}

bool drop_from_boot_list(const std::string& file, const std::string& name, bool keep_as_comment) {
  const std::string before = read_settings(file);
  std::string after;
  for (const std::string_view line : split_lines(before, true)) {
    if (kmod::name_in(line) != name) {
      after += line;
    } else if (keep_as_comment) {
      after.append("#").append(line);
    }
  }
  if (after != before) write_settings(file, after);
  return after != before;
}

Names only_in(Names some, const Names& others) {
  std::erase_if(some, [&](const std::string& name) { return others.contains(name); });
  return some;
}

Value load(Context& context, const Args& args) {
  const std::string entry = checked_operand("mod", trim(args.text("mod")));
  const Names before = loaded();
  Strings argv = {"modprobe", "--"};
  for (const std::string_view word : split_words(entry)) argv.emplace_back(word);
  const host::Finished done = run_tool(context, {argv});
  if (done.status != 0) return fmt::format("Error loading module {}: {}", entry, done.err);
  Names changed = only_in(loaded(), before);
  if (args.flag("persist") && add_to_boot_list(boot_list(context), entry)) changed.insert(kmod::name_in(entry));
  return Value::list_of(changed);
}

Value unload(Context& context, const Args& args) {
  const std::string name = kmod::name_in(checked_operand("mod", trim(args.text("mod"))));
  const Names before = loaded();
  if (before.contains(name) || !args.flag("persist")) {
    const host::Finished done = run_tool(context, {{"rmmod", "--", name}});
    if (done.status != 0) return fmt::format("Error removing module {}: {}", args["mod"], done.err);
  }
  Names changed = only_in(before, loaded());
  if (args.flag("persist") && drop_from_boot_list(boot_list(context), name, args.flag("comment"))) changed.insert(name);
  return Value::list_of(changed);
}

constexpr Param kModule{"mod", "The module's name. Dashes and underscores are the same."};

constexpr FunctionDef kFunctions[] = {
    {"kmod.available",
     "The modules that the running kernel can load or has built in.",
     {},
     [](Context&, const Args&) { return Value::list_of(available()); }},
    {"kmod.check_available",
     "Whether the running kernel can load a module or has it built in.",
     {kModule},
     [](Context&, const Args& args) { return Value(available().contains(kmod::name_in(args.text("mod")))); }},
    {"kmod.lsmod", "The loaded modules, each with its size and the modules that use it.", {}, details},
    {"kmod.mod_list",
     "The names of the loaded modules.",
     {{"only_persist=False", "List those that were made persistent instead."}},
     [](Context& context, const Args& args) {
       return Value::list_of(args.flag("only_persist") ? names_in(read_settings(boot_list(context))) : loaded());
     }},
    {"kmod.is_loaded",
     "Whether a module is loaded.",
     {kModule},
     [](Context&, const Args& args) { return Value(loaded().contains(kmod::name_in(args.text("mod")))); }},
    {"kmod.load",
     "Load a module. Returns those that were loaded, or the error. Not tried on the real thing.",
     {{"mod", "The module's name, which its parameters may follow."}, {"persist=False", "Also load it at boot."}},
     load},
    {"kmod.remove",
     "Unload a module. Returns those that were unloaded, or the error. Not tried on the real thing.",
     {kModule,
      {"persist=False", "Also stop loading it at boot."},
      {"comment=True", "Keep its line in the file as a comment."}},
     unload},
};

}  // namespace

std::string kmod::name_in(std::string_view line) {
  line = trim(line);
  return replace_all(line.substr(0, line.find_first_of(kWhitespace)), "-", "_");
}

Strings kmod::built_in() { return listed_in("modules.builtin"); }

void add_kmod_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
