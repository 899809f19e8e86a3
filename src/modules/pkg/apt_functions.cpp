// The pkg and lowpkg functions that only apt and dpkg have.
#include "codec/yaml.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/file/fetch.h"
#include "modules/pkg/apt.h"
#include "modules/pkg/dpkg.h"
#include "modules/tool.h"
#include "modules/words.h"

namespace brine {
namespace apt {
namespace {

Value autoremove(Context& context, const Args& args) {
  const Dict before = pkg::installed_versions(context);
  const host::Finished done = pkg::apt_manager().run(
      context, {Strings{"apt-get", "-q", args.flag("list_only") ? "--just-print" : "-y", "autoremove"} +
                words_if(args.flag("purge"), {"--purge"})});
  if (done.status != 0) fail(Fault::Command, "Problem encountered removing package(s): {}", done.err);
  if (!args.flag("list_only")) return pkg::changes_between(before, pkg::installed_versions(context));
  List names;
  for (const std::string_view line : split_lines(done.out)) {
    if (line.starts_with("Remv ") || line.starts_with("Purg ")) names.emplace_back(split_words(line).at(1));
  }
  return sorted(names);
}

Value get_selections(Context& context, const Args& args) {
  const std::optional<std::string> pattern = args.optional_text("pattern"), state = args.optional_text("state");
  Dict by_selection;
  if (state) by_selection.set(*state, List());
  for (const auto& [name, package] : dpkg::packages(context)) {
    if ((!state || package.selection == *state) && (!pattern || glob_match(*pattern, name)))
      by_selection.ensure(package.selection, List()).as_list().emplace_back(name);
  }
  return by_selection;
}

// Lists of names by selection.
Dict wanted_selections(Context& context, const Args& args) {
  if (args.flag("path") && args.flag("selection"))
    Args::reject("path", "The 'selection' and 'path' arguments to pkg.set_selections are mutually exclusive");
  const Value& given = args["selection"];
  if (given.truthy()) return (given.is_str() ? yaml::load(given.as_str()) : given).as_dict();
  Dict wanted;
  if (!args.flag("path")) return wanted;
  const std::optional<std::string> file = file::fetch(context, args.text("path"), args.text("saltenv"));
  if (!file) fail_for("path", fmt::format("{} was not found", args["path"]));
  const std::string text = host::read_file(*file);
  for (const std::string_view line : split_lines(text)) {
    const Views words = split_words(partition(line, "#").before);
    if (words.size() == 2) wanted.ensure(words[1], List()).as_list().emplace_back(words[0]);
  }
  return wanted;
}

Value set_selections(Context& context, const Args& args) {
  const Dict wanted = wanted_selections(context, args);
  for (const Value& selection : wanted.keys()) {
    if (selection != "install" && selection != "hold" && selection != "deinstall" && selection != "purge")
      Args::reject("selection", fmt::format("Invalid state(s): {}", selection));
  }
  Dict changes;
  if (context.option("test").truthy() || wanted.empty()) return changes;
  if (args.flag("clear") && !tool_succeeds(context, {"dpkg", "--clear-selections"}))
    fail(Fault::Command, "Running dpkg --clear-selections failed");
  for (const auto& [selection, names] : wanted) {
    Strings differing;
    for (const std::string& name : to_strings(names)) {
      const std::string old = selection_of(context, pkg::apt_manager().normalize(context, name));
      if (selection == old) continue;
      differing.push_back(name);
      changes.set(name, Dict{{"old", old.empty() ? Value() : old}, {"new", selection}});
    }
    select(context, differing, selection.as_str());
  }
  return changes;
}

Value unpurge(Context& context, const Args& args) {
  const auto selected = [&] { return context.call("pkg.list_pkgs", {}, {{"purge_desired", true}}); };
  const Value before = selected();
  select(context, to_strings(args.rest()), "install");
  return pkg::changes_between(before.as_dict(), selected().as_dict());
}

Value show(Context& context, const Args& args) {
  pkg::refresh_if_asked(context, args);
  Dict packages, wanted;
  if (args.rest().empty()) return packages;
  for (const std::string& field : comma_list(args["filter"])) wanted.set(ascii_lower(field), true);
  const std::string report = ask_tool({Strings{"apt-cache", "show", "--"} + to_strings(args.rest())}).out;
  for (const std::string_view stanza : split(report, "\n\n")) {
    Dict fields;
    for (const std::string_view line : split_lines(stanza)) {
      if (const Partition field = partition(line, ":"); field.found && !line.starts_with(' '))
        fields.set(field.before, trim(field.after));
    }
    const std::optional<Value> name = fields.take("Package"), version = fields.take("Version");
    for (const Value& field : wanted.empty() ? List() : fields.keys()) {
      if (!wanted.contains(ascii_lower(field.as_str()))) fields.erase(field);
    }
    if (name && version) packages.ensure(*name, Dict()).as_dict().set(*version, fields);
  }
  return packages;
}

std::string licences_of(std::string_view name) {
  const std::string text = host::try_read_file(fmt::format("/usr/share/doc/{}/copyright", name)).value_or("");
  Dict distinct;
  for (const std::string_view line : split_lines(text)) {
    if (line.starts_with("License:")) distinct.set(trim(partition(line, ":").after), true);
  }
  return join(to_strings(sorted(distinct.keys())), ", ");
}

Value owning_package(Context&, const Args& args) {
  const std::string file = args.text("path");
  if (!file.starts_with('/') || !host::exists(file)) return false;
  const std::string name = pkg::apt_manager().owner_of(file);
  return name.empty() ? Value() : name;
}

Value services_need_restart(Context&, const Args&) {
  const std::string report = ask_tool({{"checkrestart", "--machine", "--package"}}).out;
  Dict services;
  for (const std::string_view line : split_lines(report)) {
    if (line.starts_with("SERVICE:")) services.set(partition(partition(line, ":").after, ",").before, true);
  }
  return services.keys();
}

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"pkg.autoremove", "Remove the packages that nothing needs any more. Only for apt.",
     {{"list_only=False", "Only list them."}, {"purge=False", "Remove their configuration too."}}, autoremove, {},
     unavailable},
    {"pkg.get_selections", "Package names by what they are selected for: install, hold, deinstall or purge. Only for apt.",
     {{"pattern=None", "Only names that match this glob."}, {"state=None", "Only this selection."}}, get_selections, {},
     unavailable},
    {"pkg.set_selections", "Change what packages are selected for, and return what changed. Only for apt.",
     {{"path=None", "A file in the format of `dpkg --get-selections`."},
      {"selection=None", "Lists of names by selection, instead of `path`."},
      {"clear=False", "First select all that is not essential for removal."},
      {"saltenv='base'", "The environment of a salt:// URL."}},
     set_selections, {}, unavailable},
    {"pkg.show", "The fields of each version of some packages. Only for apt.",
     {{"*names", "The packages."}, pkg::kOthers, {"refresh=False", "Refresh the package lists first."},
      {"filter=None", "Only these fields."}},
     show, {}, unavailable},
    {"pkg.which", "The package that installed a file, None if none did, or False if there is no such file. Only for apt.",
     {{"path", "The file."}}, owning_package, {}, unavailable},
    {"pkg.services_need_restart",
     "The services that use replaced files, by checkrestart. Only for apt. Not tried on the real thing.", {pkg::kOthers},
     services_need_restart, {}, unavailable},
    {"lowpkg.unpurge", "Select packages for install that were selected to be purged. Only for dpkg.",
     {{"*packages", "Their names."}}, unpurge, {}, unavailable},
};
// clang-format on

}  // namespace

List describe_packages(const Strings& names, bool must_exist) {
  constexpr std::pair<const char*, const char*> kFields[] = {{"package", "Package"},
                                                             {"revision", "binary:Revision"},
                                                             {"architecture", "Architecture"},
                                                             {"maintainer", "Maintainer"},
                                                             {"source", "source:Package"},
                                                             {"version", "Version"},
                                                             {"section", "Section"},
                                                             {"origin", "Origin"},
                                                             {"homepage", "Homepage"},
                                                             {"status", "db:Status-Abbrev"},
                                                             {"install_date", "db-fsys:Last-Modified"},
                                                             {"description", "Description"}};
  std::string format;
  for (const auto& [key, field] : kFields) format += fmt::format("${{{}}}\x01", field);
  const host::Finished done = ask_tool({Strings{"dpkg-query", "--show", "--showformat=" + format, "--"} + names});
  if (done.status != 0 && must_exist) fail(Fault::Command, "Error getting packages information: {}", done.err);
  List records = pkg::records_in(done.out, kFields);
  for (const Value& record : records) {
    Dict& fields = record.as_dict();
    if (const std::optional<int64_t> time = parse_int(str(fields.get("install_date"))))
      fields.set("install_date", pkg::iso_time(*time) + "Z");
    if (const std::string licences = licences_of(str(fields.get("package"))); !licences.empty())
      fields.set("license", licences);
  }
  return records;
}

}  // namespace apt

void add_apt_functions(Registry& registry) { registry.add(apt::kFunctions); }

}  // namespace brine
