#include "modules/acl.h"

#include "base/regex.h"
#include "func/registry.h"
#include "modules/tool.h"
#include "value/order.h"

namespace brine {
namespace acl {
namespace {

std::string run(Strings argv, const Strings& paths, bool is_recursive) {
  if (paths.empty()) fail(Fault::Command, "You need to specify at least one file or directory to work with!");
  if (is_recursive) argv.emplace_back("-R");
  argv.emplace_back("--");
  // A lone dash would have the names read from standard input.
  for (const std::string& path : paths) argv.push_back(path == "-" ? "./-" : path);
  host::Finished done = ask_tool({argv});
  if (done.status != 0) fail(Fault::Command, "{}", done.err);
  return std::move(done.out);
}

// getfacl writes odd bytes of a name in octal.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::optional<int64_t> code = text[i] == '\\' ? parse_int(text.substr(i + 1, 3), 8) : std::nullopt;
    plain += code ? static_cast<char>(*code) : text[i];
    i += code ? 3 : text.substr(i, 2) == "\\\\" ? 1 : 0;
  }
  return plain;
}

Dict describe(const File& file) {
  Dict all{{"comment", file.header}, {"user", List()}, {"group", List()}};
  const std::string flags = str(file.header.get("flags", "---"));
  size_t position = 0;
  for (const std::string_view name : {"suid", "sgid", "sticky"}) {
    if (flags.at(position++) != '-') all.set(name, true);
  }
  for (const Entry& entry : file.entries) {
    const Value name =
        entry.name.empty() ? file.header.get(entry.type.kind == "user" ? "owner" : entry.type.kind, "") : entry.name;
    const Dict rights{
        {"read", (entry.bits & 4) != 0}, {"write", (entry.bits & 2) != 0}, {"execute", (entry.bits & 1) != 0}};
    Dict& section = entry.type.is_default ? all.ensure("defaults", Dict()).as_dict() : all;
    section.ensure(entry.type.kind, List())
        .as_list()
        .emplace_back(Dict{{name, Dict{{"permissions", rights}, {"octal", entry.bits}}}});
  }
  return all;
}

Value get(Context&, const Args& args) {
  Dict by_path;
  for (const File& file : read(to_strings(args.rest()), args.flag("recursive"))) by_path.set(file.path, describe(file));
  return by_path;
}

Value change(Context& context, const Args& args, Strings argv) {
  ++context.changes_made();
  run(std::move(argv), to_strings(args.rest()), args.flag("recursive"));
  return true;
}

std::string subject_of(const Args& args) {
  const Type type = Type::in(args);
  const std::string name = args.text("acl_name");
  if (name.find_first_of(",:\n") != std::string::npos)
    Args::reject("acl_name", fmt::format("{} is not one user or group", repr(name)));
  return fmt::format("{}{}:{}", type.is_default ? "default:" : "", type.kind, name);
}

Value modify(Context& context, const Args& args) {
  bits_of(args.text("perms"));
  return change(context, args, {"setfacl", "-m", fmt::format("{}:{}", subject_of(args), args["perms"])});
}

constexpr Param kName = {"acl_name=''", "The user or group. By default, the file's own."};
constexpr Param kFiles[] = {{"*args", "The files."},
                            {"recursive=False", "And all below them."},
                            {"raise_err=False", "A failure is always an error.", Support::NoEffect}};

constexpr FunctionDef kFunctions[] = {
    {"acl.version",
     "The version of getfacl.",
     {},
     [](Context&, const Args&) { return Value(partition(ask_tool({{"getfacl", "--version"}}).out, " ").after); },
     {},
     without_tools},
    {"acl.getfacl", "The entries of files.", {}, get, kFiles, without_tools},
    {"acl.modfacl",
     "Add or change an entry.",
     {kType, kName, {"perms=''", "Such as rwX."}},
     modify,
     kFiles,
     without_tools},
    {"acl.delfacl",
     "Remove an entry.",
     {kType, kName},
     [](Context& context, const Args& args) { return change(context, args, {"setfacl", "-x", subject_of(args)}); },
     kFiles,
     without_tools},
    {"acl.wipefacls",
     "Remove all entries but those of the file's mode.",
     {},
     [](Context& context, const Args& args) { return change(context, args, {"setfacl", "-b"}); },
     kFiles,
     without_tools},
};

}  // namespace

Type Type::in(const Args& args) {
  const std::string text = args.text("acl_type");
  const std::optional<Regex::Match> parts = Regex("(d:|default:)?(u|user|g|group|m|mask|o|other)").full_match(text);
  if (!parts) Args::reject("acl_type", "ACL Type does not exist");
  return {parts->groups[1].has_value(),
          str(Dict{{"u", "user"}, {"g", "group"}, {"m", "mask"}, {"o", "other"}}.at(parts->group(2).substr(0, 1)))};
}

int bits_of(std::string_view permissions) {
  if (!Regex("[0-7]|[rwxX-]+").full_match(permissions))
    Args::reject("perms", fmt::format("{} are not permissions", repr(permissions)));
  if (is_digits(permissions)) return permissions[0] - '0';
  return (contains(permissions, "r") ? 4 : 0) | (contains(permissions, "w") ? 2 : 0) |
         (contains(ascii_lower(permissions), "x") ? 1 : 0);
}

std::vector<File> read(const Strings& paths, bool is_recursive) {
  const std::string listing = run({"getfacl", "--absolute-names", "--no-effective"}, paths, is_recursive);
  std::vector<File> files;
  for (const std::string_view line : split_lines(listing)) {
    if (line.starts_with("# ")) {
      const Partition field = partition(line.substr(2), ": ");
      if (field.before == "file") files.push_back({unescaped(field.after)});
      files.back().header.set(field.before, unescaped(field.after));
    } else if (const Views fields = split(line, ":"); fields.size() >= 3) {
      const size_t kind = fields.size() - 3;
      files.back().entries.push_back(
          {{kind > 0, std::string(fields[kind])}, unescaped(fields[kind + 1]), bits_of(fields.back())});
    }
  }
  return files;
}

std::optional<std::string> without_tools(Context& /*context*/) {
  if (host::which("getfacl") && host::which("setfacl")) return std::nullopt;
  return "the getfacl or setfacl binary is not in the path";
}

}  // namespace acl

void add_acl_functions(Registry& registry) { registry.add(acl::kFunctions); }

}  // namespace brine
