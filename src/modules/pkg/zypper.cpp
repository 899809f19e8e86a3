// zypper, for SUSE.
#include "base/regex.h"
#include "host/files.h"
#include "modules/arguments.h"
#include "modules/pkg/rpm.h"
#include "modules/tool.h"
#include "modules/words.h"

namespace brine {
namespace pkg {
namespace {

constexpr int kLocked = 7, kFirstNotice = 100, kNotFound = 104, kRepositorySkipped = 106;

Strings zypper(const Args& args, const Strings& words) {
  return rpm::zypper({"--no-refresh"}) + words_if(setting(args, "skip_verify").truthy(), {"--no-gpg-checks"}) + words;
}

Strings each_repository(const Args& args, const std::string& option) {
  Strings words;
  for (const std::string& alias : comma_list(chosen_repository(args))) words += {option, alias};
  return words;
}

Strings transaction_options(const Args& args) {
  const auto is_set = [&](std::string_view name) { return setting(args, name).truthy(); };
  return Strings{"--auto-agree-with-licenses"} +
         words_if(is_set("downloadonly") || is_set("download_only"), {"--download-only"}) +
         words_if(is_set("no_recommends") || setting(args, "install_recommends").is_false(), {"--no-recommends"}) +
         words_if(is_set("novendorchange"), {"--no-allow-vendor-change"}) + words_if(is_set("dryrun"), {"--dry-run"});
}

// The attributes of each element of one name.
std::vector<Dict> elements_in(std::string_view xml, std::string_view name) {
  std::vector<Dict> found;
  Regex(fmt::format("<{} ([^>]*)>", name)).for_each(xml, [&](const Regex::Match& element) {
    Dict& attributes = found.emplace_back();
    Regex(R"re(([\w-]+)="([^"]*)")re").for_each(element.group(1), [&](const Regex::Match& attribute) {
      attributes.set(attribute.group(1), replace_all(attribute.group(2), "&amp;", "&"));
      return true;
    });
    return true;
  });
  return found;
}

// The same in the answer to a query.
std::vector<Dict> elements(const Strings& words, std::string_view name) {
  const host::Finished done = ask_tool({rpm::zypper({"--no-refresh", "--xmlout"}) + words});
  if (done.status != 0 && done.status < kFirstNotice)
    fail(Fault::Command, "Zypper command failure: {}{}", done.err, done.out);
  return elements_in(done.out, name);
}

// Each lock's fields, by the name that it is for.
Dict locks() {
  const std::string text = host::try_read_file(below_root("/etc/zypp/locks")).value_or("");
  Dict by_name;
  for (const std::string_view stanza : split(text, "\n\n")) {
    Dict fields;
    for (const std::string_view line : split_lines(stanza)) {
      if (const Partition field = partition(line, ":"); field.found) fields.set(trim(field.before), trim(field.after));
    }
    if (const std::optional<Value> name = fields.take("solvable_name")) by_name.set(*name, fields);
  }
  return by_name;
}

class Zypper : public rpm::Manager {
 public:
  std::string_view provider() const override { return "zypperpkg"; }
  unsigned features() const override { return kRpm | kZypper; }

  // A name such as pattern:lamp is of something that only zypper knows about.
  Strings versions_of(Context& context, const std::string& name) const override {
    const Partition kind = partition(name, ":");
    if (!kind.found) return Manager::versions_of(context, name);
    Strings versions;
    for (const Dict& entry : elements({"search", "--details", "--installed-only", "--match-exact", "--type",
                                       std::string(kind.before), "--", std::string(kind.after)},
                                      "solvable"))
      versions.push_back(str(entry.get("edition")));
    sort_oldest_first(versions);
    return versions;
  }

  Offers offers(Context& context, const Args& args, const Strings& names) const override {
    Strings words =
        Strings{"search", "--details", "--match-exact", "--type", "package"} + each_repository(args, "--repo");
    words.emplace_back("--");
    for (const std::string& name : names) words.emplace_back(split_architecture(name).before);
    Offers found;
    for (const Dict& entry : elements(words, "solvable")) {
      if (entry.get("repository") == "(System Packages)") continue;
      found.push_back({name_of(context, str(entry.get("name")), str(entry.get("arch"))), str(entry.get("edition")),
                       str(entry.get("repository"))});
    }
    return found;
  }

  Dict upgrades(Context& context, const Args& args) const override {
    Dict found;
    for (const Dict& entry : elements(Strings{"list-updates"} + each_repository(args, "--repo"), "update")) {
      if (entry.get("kind") == "package")
        found.set(name_of(context, str(entry.get("name")), str(entry.get("arch"))), entry.get("edition"));
    }
    return found;
  }

  Dict download(Context& context, const Args& args, const Step& package) const override {
    const std::string wanted = operand("name", Target{package.name, package.version}.describe());
    const std::string report = run(context, {zypper(args, {"--xmlout", "download", wanted})}).out;
    const std::vector<Dict> files = elements_in(report, "localfile"), repositories = elements_in(report, "repository");
    if (files.empty() || repositories.empty()) return {};
    return {{"repository-name", repositories[0].get("name")},
            {"repository-alias", repositories[0].get("alias")},
            {"path", files[0].get("path")}};
  }

  Value refresh(Context& context, const Args& args) const override {
    const host::Finished done =
        run(context, {rpm::zypper({}) + words_if(setting(args, "gpgautoimport").truthy(), {"--gpg-auto-import-keys"}) +
                      Strings{"refresh"} + words_if(setting(args, "force").truthy(), {"--force"}) +
                      each_repository(args, "--repo")});
    if (done.status != 0 && !setting(args, "ignore_repo_failure").truthy())
      fail(Fault::Command, "Zypper command failure: {}", done.err.empty() ? done.out : done.err);
    Dict built;
    Regex("(Building repository|Repository) '(.+)' (?:cache|is up to date)")
        .for_each(done.out, [&](const Regex::Match& match) {
          built.set(match.group(2), match.group(1) != "Repository");
          return true;
        });
    return built;
  }

  void install(Context& context, const Args& args, const Steps& steps) const override {
    for (const auto& [kind, option] : {std::pair{Step::Kind::Install, ""},
                                       {Step::Kind::Downgrade, "--oldpackage"},
                                       {Step::Kind::Reinstall, "--force"}}) {
      Strings packages;
      for (const Step& step : steps) {
        if (step.kind == kind)
          packages.push_back(step.file.empty() ? Target{step.name, step.version}.describe() : step.file);
      }
      if (packages.empty()) continue;
      transact(context, args,
               Strings{"install", args.flag("resolve_capabilities") ? "--capability" : "--name"} +
                   words_if(*option, {option}) + transaction_options(args) + each_repository(args, "--from") +
                   operands("name", packages));
    }
  }

  void remove(Context& context, const Args& args, const Steps& steps, bool /*purge*/) const override {
    Strings packages;
    for (const Step& step : steps) packages.push_back(Target{step.name, step.version}.describe());
    transact(context, args, Strings{"remove"} + operands("name", packages));
  }

  void upgrade(Context& context, const Args& args, const Strings& names) const override {
    const bool is_whole = args.flag("dist_upgrade") && names.empty();
    transact(context, args,
             Strings{is_whole ? "dist-upgrade" : "update"} + transaction_options(args) +
                 each_repository(args, is_whole ? "--from" : "--repo") + operands("pkgs", names));
  }

  Strings holds(Context&) const override { return to_strings(locks().keys()); }
  void set_holds(Context& context, const Strings& names, bool hold) const override {
    const host::Finished done =
        run(context, {rpm::zypper({hold ? "addlock" : "removelock"}) + operands("name", names)});
    if (done.status != 0) fail(Fault::Command, "Zypper command failure: {}", done.err);
  }

  Dict patches(Context&, const Args&) const override {
    Dict found;
    for (const Dict& entry : elements({"search", "--type", "patch"}, "solvable"))
      found.set(entry.get("name"),
                Dict{{"installed", entry.get("status") == "installed"}, {"summary", entry.get("summary")}});
    return found;
  }

  void install_patches(Context& context, const Args& args, const Strings& ids) const override {
    transact(context, args,
             Strings{"install", "--type", "patch"} + transaction_options(args) + operands("advisory_ids", ids));
  }

 private:
  Strings cache_folders() const override { return {"/var/cache/zypp/packages"}; }
  bool is_locked(const host::Finished& done) const override { return done.status == kLocked; }

  // From 100 up, a status tells of things such as the need to reboot.
  bool has_succeeded(const host::Finished& done) const override {
    return done.status == 0 || (done.status >= kFirstNotice && done.status < kNotFound) ||
           done.status == kRepositorySkipped;
  }

  void transact(Context& context, const Args& args, const Strings& words) const {
    const host::Finished done = must_run(context, args, zypper(args, words));
    if (done.status == kRepositorySkipped && !setting(args, "ignore_repo_failure").truthy())
      fail(Fault::Command, "Zypper command failure: {}", done.err);
  }
};

Value resolve_capabilities(Context& context, const Args& args) {
  if (!setting(args, "resolve_capabilities").truthy()) return args["pkgs"];
  refresh_if_asked(context, args);
  List resolved;
  for (const Target& target : parse_pkgs(args["pkgs"])) {
    Dict providers;
    for (const Dict& entry : elements({"search", "--provides", "--match-exact", "--", target.name}, "solvable"))
      providers.set(entry.get("name"), true);
    const Value name = providers.size() == 1 ? providers.begin()->key : target.name;
    resolved.push_back(target.version.empty() ? name : Dict{{name, target.version}});
  }
  return resolved;
}

// The attributes of what a search finds, by name.
Dict found_by(const Strings& words) {
  Dict by_name;
  for (Dict& entry : elements(Strings{"search"} + words, "solvable")) {
    const Value name = entry.take("name");
    by_name.set(name, std::move(entry));
  }
  return by_name;
}

Value search(Context& context, const Args& args) {
  refresh_if_asked(context, args);
  const Dict matches{{"substrings", "--match-substrings"}, {"words", "--match-words"}, {"exact", "--match-exact"}};
  Strings words = to_strings(args.flag("match") ? matches.at(args["match"]) : Value());
  for (const auto& [name, is_set] : user_keywords(args.extra())) {
    if (is_set.truthy()) words.push_back("--" + replace_all(str(name), "_", "-"));
  }
  const Dict found = found_by(words + Strings{"--", args.text("criteria")});
  if (found.empty()) fail(Fault::Command, "No packages found matching '{}'", args["criteria"]);
  return found;
}

Value patterns(const Strings& options) {
  Dict found = found_by(Strings{"--type", "pattern"} + options);
  for (auto& [name, entry] : found)
    entry =
        Dict{{"installed", entry.as_dict().get("status") == "installed"}, {"summary", entry.as_dict().get("summary")}};
  return found;
}

Value list_patterns(Context& context, const Args& args) {
  refresh_if_asked(context, args);
  return patterns({});
}

Value list_installed_patterns(Context&, const Args&) { return patterns({"--installed-only"}); }
Value list_locks(Context&, const Args&) { return locks(); }

Value clean_locks(Context& context, const Args& args) {
  const size_t before = locks().size();
  if (before > 0) manager(context).run(context, {zypper(args, {"cleanlocks"})});
  return Dict{{"removed", before - locks().size()}};
}

Value list_provides(Context&, const Args&) {
  const std::string listing = ask_tool({rpm::command({"-qa", "--queryformat", R"([%{=NAME} %{PROVIDES}\n])"})}).out;
  Dict providers;
  for (const std::string_view line : split_lines(listing)) {
    const Partition pair = partition(line, " ");
    if (pair.before != pair.after) providers.ensure(pair.after, List()).as_list().emplace_back(pair.before);
  }
  return providers;
}

Value list_products(Context& context, const Args& args) {
  refresh_if_asked(context, args);
  const Strings words =
      args.flag("all") ? Strings{"products"} : Strings{"--disable-repositories", "products", "--installed-only"};
  const std::string listing = ask_tool({zypper(args, Strings{"--xmlout"} + words)}).out;
  List products;
  Regex("<product .*?</product>", Regex::kDotAll).for_each(listing, [&](const Regex::Match& element) {
    Dict product;
    for (const Dict& attributes : elements_in(element.group(0), "product")) {
      for (const auto& [key, value] : attributes) {
        if (value.truthy()) product.set(key, key == "isbase" || key == "installed" ? Value(means_true(value)) : value);
      }
    }
    for (const Dict& end : elements_in(element.group(0), "endoflife"))
      product.update({{"eol", end.get("text")}, {"eol_t", parse_int(str(end.get("time_t"))).value_or(0)}});
    product.set("description",
                join(split_words(partition(partition(element.group(0), "<description>").after, "<").before), " "));
    products.emplace_back(std::move(product));
    return true;
  });
  return products;
}

Value info_available(Context& context, const Args& args) {
  if (args.rest().empty()) return Dict();
  refresh_if_asked(context, args);
  const std::string listing =
      ask_tool({zypper(args, {"info", "--type", "package", "--"}) + to_strings(args.rest())}).out;
  Dict by_name;
  for (const std::string_view section : split(listing, "Information for package ")) {
    Dict fields;
    Regex(R"(^(\w[\w ]*?) *: (\S.*))", Regex::kMultiline).for_each(section, [&](const Regex::Match& match) {
      const std::string key = ascii_lower(match.group(1));
      fields.set(key, key == "installed" ? Value(match.group(2).starts_with("Yes")) : trim(match.group(2)));
      return true;
    });
    if (const std::optional<Value> name = fields.take("name")) by_name.set(*name, fields);
  }
  return by_name;
}

constexpr Param kRefresh{"refresh=False", "Refresh the package lists first."};

constexpr FunctionDef kFunctions[] = {
    {"pkg.search",
     "The packages that match some text. Only for zypper.",
     {{"criteria", "The text."},
      kRefresh,
      {"**kwargs", "Switches of `zypper search`, such as provides=True."},
      {"match=None", "substrings, words or exact."},
      kRoot},
     rooted<search>,
     {},
     needs<kZypper>},
    {"pkg.list_patterns",
     "The patterns, each with whether it is installed. Only for zypper. Not tried on the real thing.",
     {kRefresh, kRoot},
     rooted<list_patterns>,
     {},
     needs<kZypper>},
    {"pkg.list_installed_patterns",
     "The patterns that are installed. Only for zypper. Not tried on the real thing.",
     {kRoot},
     rooted<list_installed_patterns>,
     {},
     needs<kZypper>},
    {"pkg.list_locks",
     "The locks, by the names that they are for. Only for zypper.",
     {kRoot},
     rooted<list_locks>,
     {},
     needs<kZypper>},
    {"pkg.clean_locks",
     "Remove the locks that hold nothing, and count them. Only for zypper.",
     {kRoot},
     rooted<clean_locks>,
     {},
     needs<kZypper>},
    {"pkg.list_products",
     "The installed products. Only for zypper.",
     {{"all=False", "Also those on offer."}, kRefresh, kRoot},
     rooted<list_products>,
     {},
     needs<kZypper>},
    {"pkg.list_provides",
     "The installed packages that provide each capability. Only for zypper.",
     {kRoot, kOthers},
     rooted<list_provides>,
     {},
     needs<kZypper>},
    {"pkg.info_available",
     "What the repositories say of some packages. Only for zypper.",
     {{"*names", "The packages."}, kOthers, {"refresh=True", "Refresh the package lists first."}, kRoot},
     rooted<info_available>,
     {},
     needs<kZypper>},
    {"pkg.resolve_capabilities",
     "With `resolve_capabilities=True`, replace each name that just one package provides with that package's. Only for "
     "zypper.",
     {{"pkgs", "A list of packages, each a name or `name: version`."}, kRefresh, kRoot, kOthers},
     rooted<resolve_capabilities>,
     {},
     needs<kZypper>},
};

}  // namespace

const Manager& zypper_manager() {
  static const Zypper instance;
  return instance;
}

}  // namespace pkg

Strings rpm::zypper(const Strings& words) {
  return Strings{"zypper", "--non-interactive"} + pkg::root_option("--root") + words;
}

void add_zypper_functions(Registry& registry) { registry.add(pkg::kFunctions); }

}  // namespace brine
