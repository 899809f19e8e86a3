// The ini execution module.
#include "func/registry.h"
#include "modules/ini/document.h"

namespace brine {
namespace ini {
namespace {

Document::Section section_of(const Args& args) {
  return args.flag("section") ? std::optional(args.text("section")) : std::nullopt;
}

template <typename Edit>
Value edit(const Args& args, Edit change) {
  Document document(args, "file_name");
  Value answer = change(document);
  document.save();
  return answer;
}

Value set_option(Context&, const Args& args) {
  return edit(args, [&](Document& document) { return document.update(sections_in(args)); });
}

Value remove_option(Context&, const Args& args) {
  return edit(args, [&](Document& document) { return document.remove(section_of(args), args.text("option")); });
}

Value remove_section(Context&, const Args& args) {
  return edit(args, [&](Document& document) { return document.remove_section(args.text("section")); });
}

Value get_section(Context&, const Args& args) {
  return Document(args, "file_name").options_in(section_of(args)).value_or(Dict());
}

Value get_option(Context& context, const Args& args) {
  const Dict names{{section_of(args), List(1, args.text("option"))}};
  return Document::excerpt(context, args, "file_name", names).option(section_of(args), args.text("option"));
}

Value get_ini(Context&, const Args& args) { return Document(args, "file_name").contents(); }

constexpr Param kFile{"file_name", "The file."};
constexpr Param kSection{"section", "The section, or None for the options before the first."};
constexpr Param kOption{"option", "The option."};
constexpr Param kFormat[] = {kSeparator, kEncoding};

constexpr FunctionDef kFunctions[] = {
    {"ini.set_option",
     "Set options, and return those that changed.",
     {kFile, kSections, kSeparator, kEncoding, kNoSpaces},
     set_option},
    {"ini.get_option", "The value of an option, or None.", {kFile, kSection, kOption}, get_option, kFormat},
    {"ini.remove_option",
     "Remove an option, and return its value.",
     {kFile, kSection, kOption},
     remove_option,
     kFormat},
    {"ini.get_section", "The options of a section.", {kFile, kSection}, get_section, kFormat},
    {"ini.remove_section", "Remove a section, and return its options.", {kFile, kSection}, remove_section, kFormat},
    {"ini.get_ini", "Every section and option.", {kFile}, get_ini, kFormat},
};

}  // namespace
}  // namespace ini

void add_ini_functions(Registry& registry) { registry.add(ini::kFunctions); }

}  // namespace brine
