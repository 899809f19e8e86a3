#include "modules/pkg/rpm.h"

#include <algorithm>
#include <cctype>

#include "base/diff.h"
#include "base/regex.h"
#include "host/files.h"
#include "host/path.h"
#include "host/tree.h"
#include "modules/archive/reader.h"
#include "modules/arguments.h"
#include "modules/tool.h"
#include "modules/words.h"

namespace brine {
namespace rpm {
namespace {

// Those on one line run on the same machines.
constexpr std::string_view kArchitectures[] = {"x86_64 x86_64_v2 x86_64_v3 x86_64_v4 amd64 ia32e",
                                               "i386 i486 i586 i686 athlon geode",
                                               "aarch64",
                                               "armv5tel armv5tejl armv6l armv6hl armv7l armv7hl armv7hnl",
                                               "ppc",
                                               "ppc64",
                                               "ppc64le",
                                               "s390",
                                               "s390x",
                                               "riscv64",
                                               "loongarch64",
                                               "noarch",
                                               "src"};

const std::string_view* family_of(std::string_view architecture) {
  const auto* found = std::ranges::find_if(kArchitectures, [&](std::string_view family) {
    return std::ranges::count(split_words(family), architecture) > 0;
  });
  return found == std::end(kArchitectures) ? nullptr : found;
}

// One run of digits or of letters, a mark, or the end. They sort by their kinds first, in this order.
struct Token {
  enum class Kind { Tilde, EarlyLetters, End, Caret, Letters, Number } kind;
  size_t digits = 0;
  std::string_view text;

  auto operator<=>(const Token&) const = default;
};

Token take_token(std::string_view& text, Dialect dialect) {
  const auto take_while = [&](auto holds) {
    const auto size =
        std::ranges::find_if_not(text, [&](unsigned char letter) { return holds(letter); }) - text.begin();
    return std::exchange(text, text.substr(size)).substr(0, size);
  };
  const auto is_mark = [&](int letter) { return dialect == Dialect::Rpm && (letter == '~' || letter == '^'); };
  const bool is_separated = !take_while([&](int letter) { return !std::isalnum(letter) && !is_mark(letter); }).empty();
  if (text.empty()) return {Token::Kind::End};
  if (is_mark(text[0]))
    return {std::exchange(text, text.substr(1))[0] == '~' ? Token::Kind::Tilde : Token::Kind::Caret};
  if (const std::string_view letters = take_while([](int letter) { return std::isalpha(letter) != 0; });
      !letters.empty())
    return {dialect == Dialect::Pacman && !is_separated ? Token::Kind::EarlyLetters : Token::Kind::Letters, 0, letters};
  const std::string_view number = trim_left(take_while([](int letter) { return std::isdigit(letter) != 0; }), "0");
  return {Token::Kind::Number, number.size(), number};
}

int compare_part(std::string_view left, std::string_view right, Dialect dialect) {
  while (!left.empty() || !right.empty()) {
    const Token mine = take_token(left, dialect), theirs = take_token(right, dialect);
    if (mine != theirs) return mine < theirs ? -1 : 1;
  }
  return 0;
}

// Epoch, version and release.
std::array<std::string_view, 3> parts_of(std::string_view version) {
  const Partition epoch = partition(version, ":");
  const Partition release = partition(epoch.found ? epoch.after : version, "-");
  return {epoch.found ? epoch.before : "0", release.before, release.after};
}

// What differs in one file, from the letters that `rpm --verify` shows.
List mismatches_in(std::string_view letters) {
  constexpr const char* kMeanings[] = {
      "size", "mode", "md5sum", "device major/minor number", "readlink path", "user", "group", "mtime", "capabilities"};
  List found;
  for (size_t i = 0; i < std::min(letters.size(), std::size(kMeanings)); ++i) {
    if (letters[i] != '.' && letters[i] != '?') found.emplace_back(kMeanings[i]);
  }
  return found;
}

Value verify(Context&, const Args& args) {
  Strings argv = command({args.rest().empty() ? "-Va" : "-V"});
  for (const std::string& option : comma_list(setting(args, "verify_options"))) argv.push_back("--" + option);
  const host::Finished done = ask_tool({argv + Strings{"--"} + to_strings(args.rest())});
  const Dict types{{"c", "config"}, {"d", "doc"}, {"g", "ghost"}, {"l", "license"}, {"r", "readme"}};
  const Strings ignored = comma_list(setting(args, "ignore_types"));
  if (done.status != 0 && (done.out.empty() || done.out.ends_with("is not installed")))
    fail(Fault::Command, "Failed to verify package(s): {}{}", done.out, done.err);
  Dict altered;
  Regex(R"(^(\S+) +(\w)? (/.*))", Regex::kMultiline).for_each(done.out, [&](const Regex::Match& match) {
    Dict report =
        match.group(1) == "missing" ? Dict{{"missing", true}} : Dict{{"mismatch", mismatches_in(match.group(1))}};
    if (types.contains(match.group(2))) report.set("type", types.at(match.group(2)));
    if (std::ranges::count(ignored, str(report.get("type"))) == 0) altered.set(match.group(3), report);
    return true;
  });
  return altered;
}

// The same in other words, and filtered by what has or has not changed.
Value modified(Context& context, const Args& args) {
  const Dict words{{"md5sum", "checksum"},
                   {"device major/minor number", "device"},
                   {"readlink path", "symlink"},
                   {"user", "owner"},
                   {"mtime", "time"}};
  const Value altered = verify(context, args);
  Dict found;
  for (const auto& [file, report] : altered.as_dict()) {
    List changes;
    for (const Value& mismatch : listify(report.as_dict().get("mismatch")))
      changes.push_back(words.get(mismatch, mismatch));
    const bool is_wanted = std::ranges::all_of(user_keywords(args.extra()), [&](const Dict::Entry& flag) {
      return flag.value.truthy() == (std::ranges::count(changes, flag.key) > 0);
    });
    if (is_wanted) found.set(file, Dict{{"changes", changes}, {"config", report.as_dict().get("type") == "config"}});
  }
  return found;
}

Value checksum(Context&, const Args& args) {
  Dict verdicts;
  for (const std::string& file : to_strings(args.rest()))
    verdicts.set(file, ask_tool({command({"--checksig", "--quiet", "--", file})}).status == 0);
  return verdicts;
}

Value download(Context& context, const Args& args) {
  const pkg::Manager& tool = pkg::manager(context);
  if (args.rest().empty()) Args::reject("packages", "No packages were specified");
  pkg::refresh_if_asked(context, args);
  Dict files;
  Strings failures;
  for (const std::string& name : to_strings(args.rest())) {
    const Dict file = tool.download(context, args, {name});
    if (file.empty()) failures.push_back(name);
    if (!file.empty()) files.set(name, tool.has(pkg::kZypper) ? file : file.at("path"));
  }
  if (files.empty()) fail(Fault::Command, "Unable to download any of the following packages: {}", join(failures, ", "));
  if (!failures.empty()) files.set("_error", "The following package(s) failed to download: " + join(failures, ", "));
  return files;
}

std::string packaged_contents(const std::string& package, const std::string& file) {
  archives::Reader reader({package, archives::Format::Rpm});
  while (const std::optional<archives::Entry> entry = reader.next()) {
    if (entry->name != "." + file) continue;
    std::string contents;
    reader.read_contents([&](std::string_view block, off_t) { contents += block; });
    return contents;
  }
  fail(Fault::Command, "{} has no {}", package, file);
}

std::string difference(const std::string& package, const std::string& file) {
  const std::string before = packaged_contents(package, file), after = host::read_file(pkg::below_root(file));
  if (before == after) return "";
  if (before.contains('\0') || after.contains('\0'))
    return fmt::format("File '{}' is binary and its content has been modified.", file);
  const Strings lines = unified_diff(split_lines(before, true), split_lines(after, true), "A " + file, "B " + file);
  std::string text;
  for (const std::string& line : lines) text += line.ends_with('\n') ? line : line + "\n\\ No newline at end of file\n";
  return std::string(trim_right(text));
}

Value diff_with_file(Context&, const Args& args) { return difference(args.text("package_path"), args.text("path")); }

// With the version that is installed, so that an upgrade which is waiting does not show as a local change.
Value diff(Context& context, const Args& args) {
  const pkg::Manager& tool = pkg::manager(context);
  Dict reports, packages;
  for (const std::string& file : to_strings(args.rest())) {
    const std::string owner = tool.owner_of(file);
    if (owner.empty()) {
      reports.set(file, host::exists(pkg::below_root(file)) ? "Not managed" : "N/A");
      continue;
    }
    const Strings versions = tool.versions_of(context, owner);
    if (!packages.contains(owner))
      packages.set(owner, tool.download(context, args, {owner, versions.empty() ? "" : versions.back()}).get("path"));
    if (packages.at(owner).is_none()) fail(Fault::Command, "Unable to download the installed version of {}", owner);
    const std::string text = difference(str(packages.at(owner)), file);
    reports.set(file, text.empty() ? "Unchanged" : text);
  }
  return reports;
}

constexpr Param kVerify[] = {
    {"*packages", "The packages. By default, all."},
    pkg::kOthers,
    {"ignore_types=None", "Kinds of file to pass over: config, doc, ghost, license or readme."},
    {"verify_options=None", "Options of `rpm --verify` without their dashes, such as nodeps."},
    pkg::kRoot};

constexpr Param kModified[] = {
    {"*packages", "The packages. By default, all."},
    {"**flags", "Whether size, mode, checksum, device, symlink, owner, group or time must have changed."},
    pkg::kRoot};

constexpr FunctionDef kFunctions[] = {
    {"pkg.modified",
     "What has changed in the files of packages. Only for dnf and zypper.",
     {},
     pkg::rooted<modified>,
     kModified,
     pkg::needs<pkg::kRpm>},
    {"lowpkg.modified", "The same as pkg.modified.", {}, pkg::rooted<modified>, kModified, pkg::needs<pkg::kRpm>},
    {"pkg.verify",
     "The files that differ from their packages. Only for dnf and zypper.",
     {},
     pkg::rooted<verify>,
     kVerify,
     pkg::needs<pkg::kRpm>},
    {"lowpkg.verify", "The same as pkg.verify.", {}, pkg::rooted<verify>, kVerify, pkg::needs<pkg::kRpm>},
    {"pkg.download",
     "Fetch the newest files of some packages, and say where they are. Only for dnf and zypper.",
     {{"*packages", "The packages."}, pkg::kOthers, {"refresh=False", "Refresh the package lists first."}, pkg::kRoot},
     pkg::rooted<download>,
     {},
     pkg::needs<pkg::kRpm>},
    {"pkg.diff",
     "How files differ from those in their packages. Only for dnf and zypper.",
     {{"*paths", "The files."}, pkg::kOthers, pkg::kRoot},
     pkg::rooted<diff>,
     {},
     pkg::needs<pkg::kRpm>},
    {"lowpkg.diff",
     "How a file differs from that in a package file. Only for rpm.",
     {{"package_path", "The package file."}, {"path", "The installed file."}},
     diff_with_file,
     {},
     pkg::needs<pkg::kRpm>},
    {"lowpkg.checksum",
     "Whether each package file has good digests and signatures. Only for rpm.",
     {{"*paths", "The files."}, pkg::kOthers, pkg::kRoot},
     pkg::rooted<checksum>,
     {},
     pkg::needs<pkg::kRpm>},
};

}  // namespace

int compare_versions(std::string_view left, std::string_view right, Dialect dialect) {
  const auto mine = parts_of(left), theirs = parts_of(right);
  for (size_t i = 0; i < (mine[2].empty() || theirs[2].empty() ? 2U : 3U); ++i) {
    if (const int order = compare_part(mine.at(i), theirs.at(i), dialect); order != 0) return order;
  }
  return 0;
}

List describe_packages(const Strings& names) {
  constexpr std::pair<const char*, const char*> kFields[] = {{"name", "NAME"},
                                                             {"epoch", "EPOCH"},
                                                             {"version", "VERSION"},
                                                             {"release", "RELEASE"},
                                                             {"arch", "ARCH"},
                                                             {"vendor", "VENDOR"},
                                                             {"build_date_time_t", "BUILDTIME"},
                                                             {"install_date_time_t", "INSTALLTIME"},
                                                             {"build_host", "BUILDHOST"},
                                                             {"group", "GROUP"},
                                                             {"source_rpm", "SOURCERPM"},
                                                             {"size", "SIZE"},
                                                             {"license", "LICENSE"},
                                                             {"packager", "PACKAGER"},
                                                             {"url", "URL"},
                                                             {"summary", "SUMMARY"},
                                                             {"description", "DESCRIPTION"}};
  std::string format;
  for (const auto& [key, field] : kFields) format += fmt::format("%{{{}}}\x01", field);
  const host::Finished done =
      ask_tool({command({names.empty() ? "-qa" : "-q", "--queryformat", format, "--"}) + names});
  if (done.status != 0) fail(Fault::Command, "{}{}", done.out.substr(done.out.rfind('\x01') + 1), done.err);
  List records = pkg::records_in(done.out, kFields);
  for (const Value& record : records) {
    for (const std::string key : {"build_date", "install_date"}) {
      const std::optional<int64_t> time = parse_int(str(record.as_dict().get(key + "_time_t")));
      if (time) record.as_dict().update({{key + "_time_t", time}, {key, pkg::iso_time(*time) + "Z"}});
    }
    const Dict& fields = record.as_dict();
    record.as_dict().set("edition",
                         fmt::format("{}{}{}-{}", fields.get("epoch", ""), fields.contains("epoch") ? ":" : "",
                                     fields.get("version"), fields.get("release")));
  }
  const auto edition = [](const Value& record) { return str(record.as_dict().at("edition")); };
  std::ranges::stable_sort(records, [&](const Value& left, const Value& right) {
    return compare_versions(edition(left), edition(right)) > 0;
  });
  return records;
}

Dict packages_with(const Value& attributes) {
  const Strings wanted = comma_list(attributes) + Strings{"version", "arch"};
  Dict by_name;
  for (const Value& record : describe_packages({})) {
    Dict fields;
    for (const std::string key : {"epoch", "version", "release", "arch", "install_date", "install_date_time_t"}) {
      const Value value = record.as_dict().get(key);
      if (attributes == "all" || std::ranges::count(wanted, key) > 0)
        fields.set(key, key == "epoch" && value == "0" ? Value() : value);
    }
    List& versions = by_name.ensure(record.as_dict().at("name"), List()).as_list();
    versions.insert(versions.begin(), fields);
  }
  return by_name;
}

Strings command(const Strings& words) { return Strings{"rpm"} + pkg::root_option("--root") + words; }

Partition Manager::split_architecture(std::string_view name) const {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos || !family_of(name.substr(dot + 1))) return {name};
  return {name.substr(0, dot), name.substr(dot + 1), true};
}

bool Manager::is_native(Context& context, std::string_view architecture) const {
  const Value own = context.grain("osarch");
  if (architecture == "noarch" || architecture == "(none)" || own == architecture) return true;
  return family_of(architecture) && family_of(architecture) == family_of(str(own));
}

std::string Manager::name_of(Context& context, std::string_view name, std::string_view architecture) const {
  return is_native(context, architecture) ? std::string(name) : fmt::format("{}.{}", name, architecture);
}

std::vector<pkg::PackageFile> Manager::query(Context& context, const Strings& options) const {
  const host::Finished done =
      ask_tool({command({"--query", "--nodigest", "--nosignature", "--queryformat",
                         R"(%{NAME} %|EPOCH?{%{EPOCH}}:{0}|:%{VERSION}-%{RELEASE} %{ARCH}\n)"}) +
                options});
  if (done.status != 0) fail(Fault::Command, "{}", done.err);
  std::vector<pkg::PackageFile> found;
  for (const std::string_view line : split_lines(done.out)) {
    const Views fields = split_words(line);
    found.push_back({"", name_of(context, fields.at(0), fields.at(2)),
                     std::string(fields[1].substr(fields[1].starts_with("0:") ? 2 : 0)), std::string(fields[2])});
  }
  return found;
}

pkg::PackageFile Manager::inspect(Context& context, const std::string& path) const {
  pkg::PackageFile file = query(context, {"--package", "--nomanifest", "--", path}).at(0);
  file.path = path;
  return file;
}

std::vector<pkg::PackageFile> Manager::downloads(Context& context) const {
  Strings folders = cache_folders();
  for (std::string& folder : folders) folder = pkg::below_root(folder);
  return files_below(context, folders);
}

std::vector<pkg::PackageFile> Manager::files_below(Context& context, const Strings& folders) const {
  Strings paths;
  for (const std::string& folder : folders) {
    for (const host::TreeEntry& entry :
         host::is_directory(folder) ? host::list_tree(folder) : std::vector<host::TreeEntry>()) {
      if (entry.path.ends_with(".rpm")) paths.push_back(entry.path);
    }
  }
  if (paths.empty()) return {};
  std::vector<pkg::PackageFile> files = query(context, Strings{"--package", "--nomanifest"} + paths);
  for (size_t i = 0; i < files.size(); ++i) files[i].path = paths.at(i);
  return files;
}

std::string Manager::owner_of(const std::string& path) const {
  const host::Finished done = ask_tool({command({"--query", "--queryformat", R"(%{NAME}\n)", "--file", "--", path})});
  return done.status == 0 ? std::string(partition(done.out, "\n").before) : "";
}

Strings Manager::files_of(const std::string& name) const {
  const std::string listing = ask_tool({command({"--query", "--queryformat", R"([%{FILENAMES}\n])", "--", name})}).out;
  const Views lines = split_lines(listing);
  return {lines.begin(), lines.end()};
}

Manager::Installed Manager::read_database(Context& context) const {
  Installed packages;
  for (const pkg::PackageFile& package : query(context, {"--all"})) packages[package.name].push_back(package.version);
  return packages;
}

Strings Manager::database_files() const {
  Strings files;
  for (const std::string& folder : Strings{"/usr/lib/sysimage/rpm", "/var/lib/rpm", path::expand_user("~/.rpmdb")}) {
    for (const char* name : {"rpmdb.sqlite", "rpmdb.sqlite-wal", "Packages.db", "Packages"})
      files.push_back(pkg::below_root(path::join(folder, name)));
  }
  return files;
}

}  // namespace rpm

void add_rpm_functions(Registry& registry) { registry.add(rpm::kFunctions); }

}  // namespace brine
