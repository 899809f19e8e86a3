// The ini states. Each makes its edits in memory as it plans, and applying saves them.
#include "func/registry.h"
#include "modules/ini/document.h"
#include "modules/setting.h"
#include "value/order.h"

namespace brine {
namespace ini {
namespace {

struct Edits {
  template <typename... Values>
  void foresee(fmt::format_string<Values...> format, Values&&... values) {
    preview += fmt::vformat(format, fmt::make_format_args(values...)) + ".\n";
  }

  Plan plan(std::string_view if_silent = "No changes detected.") const {
    const std::string_view comment = preview.empty() ? if_silent : preview;
    if (changes.empty()) return Plan::settled(ok("{}", comment), ok("No anomaly detected"));
    return {would("{}", comment), [self = *this]() -> Outcome {
              self.document.save();
              return ok("Changes take effect").with_changes(self.changes);
            }};
  }

  Document document;
  std::string preview;
  Dict changes;
};

// Most states change nothing, which the lines that they name are enough to show.
Edits try_edits(const Context& context, const Args& args, const Dict& names, void (*edit)(Edits&, const Args&)) {
  if (!setting(args, "strict").truthy()) {
    Edits trial{Document::excerpt(context, args, "name", names)};
    edit(trial, args);
    if (trial.changes.empty()) return trial;
  }
  Edits edits{Document(args, "name")};
  edit(edits, args);
  return edits;
}

Dict removal_of(const Value& old) { return {{"before", old}, {"after", Value()}}; }

// Removes the sections, and the options outside any, that are not named.
void remove_others(Edits& edits, const Dict& named) {
  for (const auto& [key, value] : edits.document.contents()) {
    if (named.contains(key)) continue;
    edits.foresee("Removed {} {}", value.is_dict() ? "section" : "key", key);
    edits.changes.set(key, removal_of(value.is_dict() ? edits.document.remove_section(str(key))
                                                      : edits.document.remove(std::nullopt, str(key))));
  }
}

void set_section(Edits& edits, const std::string& name, const Dict& options, bool is_strict) {
  const Dict old = edits.document.options_in(name).value_or(Dict());
  Dict changes;
  for (const auto& [key, value] : is_strict ? old : Dict()) {
    if (options.contains(key)) continue;
    edits.foresee("Deleted key {} in section {}", key, name);
    changes.set(key, removal_of(edits.document.remove(name, str(key))));
  }
  changes.update(edits.document.update({{name, options}}).get(name, Dict()).as_dict());
  for (const Value& key : options.keys())
    edits.foresee("{} key {} in section {}", old.contains(key) && !changes.contains(key) ? "Unchanged" : "Changed", key,
                  name);
  if (!changes.empty()) edits.changes.set(name, changes);
}

// YAML may have read a name as a number.
Dict with_text_keys(const Dict& entries) {
  Dict named;
  for (const auto& [key, value] : entries)
    named.set(str(key), value.is_dict() ? with_text_keys(value.as_dict()) : value);
  return named;
}

void set_options(Edits& edits, const Args& args) {
  const Dict wanted = with_text_keys(sections_in(args));
  for (const auto& [key, value] : wanted) {
    if (value.is_dict()) continue;
    edits.changes.update(edits.document.update({{key, value}}));
    edits.foresee("{} key {}", edits.changes.contains(key) ? "Changed" : "Unchanged", key);
  }
  if (args.flag("strict") && !wanted.empty()) remove_others(edits, wanted);
  for (const auto& [name, options] : wanted) {
    if (options.is_dict()) set_section(edits, str(name), options.as_dict(), args.flag("strict"));
  }
}

Plan plan_options_present(Context& context, const Args& args) {
  return try_edits(context, args, sections_in(args), set_options).plan("");
}

Value remove_option(Edits& edits, const Document::Section& section, const Value& key) {
  Value old = edits.document.remove(section, str(key));
  const std::string place = section ? " in section " + *section : "";
  if (old.is_none()) edits.foresee("Key {}{} does not exist", key, place);
  if (!old.is_none()) edits.foresee("Deleted key {}{}", key, place);
  return old;
}

void remove_options(Edits& edits, const Args& args) {
  for (const auto& [name, keys] : sections_in(args)) {
    if (!keys.is_sequence() && !keys.is_dict()) {
      if (const Value old = remove_option(edits, std::nullopt, name); !old.is_none()) edits.changes.set(name, old);
      continue;
    }
    for (const Value& key : iterate(keys)) {
      const Value old = remove_option(edits, name.truthy() ? std::optional(str(name)) : std::nullopt, key);
      if (!old.is_none()) edits.changes.ensure(name, Dict()).as_dict().set(key, old);
    }
  }
}

Plan plan_options_absent(Context& context, const Args& args) {
  return try_edits(context, args, sections_in(args), remove_options).plan();
}

Strings section_names(const Args& args) {
  return to_strings(args["sections"].is_dict() ? args["sections"].as_dict().keys() : args["sections"]);
}

void add_sections(Edits& edits, const Args& args) {
  for (const std::string& name : section_names(args)) {
    edits.changes.update(edits.document.update({{name, Dict()}}));
    edits.foresee("{} {}", edits.changes.contains(name) ? "Created new section" : "Section unchanged", name);
  }
}

void remove_sections(Edits& edits, const Args& args) {
  for (const std::string& name : section_names(args)) {
    if (const Value old = edits.document.remove_section(name); old.is_none()) {
      edits.foresee("Section {} does not exist", name);
    } else {
      edits.foresee("Deleted section {}", name);
      edits.changes.set(name, old);
    }
  }
}

template <void (*kEdit)(Edits&, const Args&)>
Plan plan_sections(Context& context, const Args& args) {
  Dict names;
  for (const std::string& name : section_names(args)) names.set(name, {});
  return try_edits(context, args, names, kEdit).plan();
}

constexpr Param kName{"name", "The file."};
constexpr Param kNames{"sections=None", "A list of the sections' names."};

constexpr StateDef kStates[] = {
    {"ini.options_present",
     "Give options their values. A new one takes the place of a line where it is commented out with #.",
     {kName, kSections, kSeparator, {"strict=False", "Remove every other section and option."}, kEncoding, kNoSpaces},
     plan_options_present},
    {"ini.options_absent",
     "Remove options.",
     {kName,
      {"sections=None", "A list of options for each section. A name without a list is an option outside any."},
      kSeparator,
      kEncoding},
     plan_options_absent},
    {"ini.sections_present",
     "Add sections that are missing.",
     {kName, kNames, kSeparator, kEncoding},
     plan_sections<add_sections>},
    {"ini.sections_absent", "Remove sections.", {kName, kNames, kSeparator, kEncoding}, plan_sections<remove_sections>},
};

}  // namespace
}  // namespace ini

void add_ini_states(Registry& registry) { registry.add(ini::kStates); }

}  // namespace brine
