#include "modules/acl.h"

#include <algorithm>

#include "func/registry.h"
#include "host/accounts.h"
#include "host/files.h"
#include "value/order.h"

namespace brine {
namespace acl {
namespace {

// The entries of one type that a state is about, on its file or tree.
class Scope {
 public:
  Scope(Context& context, const Args& args)
      : context_(context),
        args_(args),
        type_(Type::in(args)),
        is_list_(contains(args.function(), "list_")),
        names_(is_list_ ? to_strings(args["acl_names"]) : Strings{args.text("acl_name")}),
        files_(read({args.text("name")}, args.flag("recurse"))) {
    if (type_.is_default) std::erase_if(files_, [](const File& file) { return !host::is_directory(file.path); });
    if (files_.empty()) Args::reject("acl_type", "Only directories can have default ACLs");
  }

  bool is_list() const { return is_list_; }
  std::string label() const { return join(names_, ", "); }

  // On the file itself, for the first name that has an entry there.
  std::optional<int> current_bits() const {
    for (const std::string& name : names_) {
      if (const Entry* entry = find(files_.front(), name)) return entry->bits;
    }
    return std::nullopt;
  }

  bool grants(const std::string& permissions) const {
    const int wanted = bits_of(permissions);
    return !any_pair([&](const File& file, const std::string& name) {
      const Entry* entry = find(file, name);
      // X adds nothing to a file that nobody may run.
      const bool is_optional = contains(permissions, "X") && !host::is_directory(file.path);
      return !entry || (entry->bits != wanted && !(is_optional && entry->bits == (wanted & ~1)));
    });
  }

  bool has_any() const {
    return any_pair([&](const File& file, const std::string& name) { return !name.empty() && find(file, name); });
  }

  bool has_others() const {
    return std::ranges::any_of(files_, [&](const File& file) {
      return std::ranges::any_of(file.entries, [&](const Entry& entry) {
        return entry.type == type_ && !entry.name.empty() &&
               std::ranges::none_of(names_, [&](const std::string& name) { return shown(name) == entry.name; });
      });
    });
  }

  // `middle` comes between the name and the path.
  void call_for_each(std::string_view function, const List& middle) const {
    for (const std::string& name : names_) {
      List arguments{args_["acl_type"], name};
      arguments.insert(arguments.end(), middle.begin(), middle.end());
      arguments.push_back(args_["name"]);
      context_.call(function, std::move(arguments), {{"recursive", args_["recurse"]}});
    }
  }

 private:
  // getfacl gives the name for an id that has one.
  std::string shown(const std::string& name) const {
    if (!is_digits(name)) return name;
    const auto id = static_cast<uid_t>(parse_int(name).value_or(-1));
    if (const std::optional<host::User> user = type_.kind == "user" ? host::user_with_id(id) : std::nullopt)
      return user->name;
    if (const std::optional<host::Group> group = type_.kind == "group" ? host::group_with_id(id) : std::nullopt)
      return group->name;
    return name;
  }

  const Entry* find(const File& file, const std::string& name) const {
    const std::string wanted = shown(name);
    const auto found = std::ranges::find_if(
        file.entries, [&](const Entry& entry) { return entry.type == type_ && entry.name == wanted; });
    return found == file.entries.end() ? nullptr : &*found;
  }

  bool any_pair(const std::function<bool(const File&, const std::string&)>& test) const {
    return std::ranges::any_of(
        files_, [&](const File& file) { return std::ranges::any_of(names_, std::bind_front(test, std::cref(file))); });
  }

  Context& context_;
  const Args& args_;
  Type type_;
  bool is_list_;
  Strings names_;
  std::vector<File> files_;
};

Plan plan_present(Context& context, const Args& args) {
  if (!host::exists(args.text("name"))) return failed("{} does not exist", args["name"]).blame("name");
  const Scope scope(context, args);
  const std::string wanted = args.text("perms");
  if (scope.grants(wanted) && !(scope.is_list() && args.flag("force") && scope.has_others()))
    return ok("Permissions are in the desired state");
  const auto report = [&](const std::string& permissions) {
    return Dict{{"acl_name", scope.label()}, {"acl_type", args["acl_type"]}, {"perms", permissions}};
  };
  Dict changes{{"new", report(wanted)}};
  Outcome preview = would("New permissions will be applied for {}: {}", scope.label(), wanted);
  Outcome done = ok("Applied new permissions for {}", scope.label());
  if (const std::optional<int> bits = scope.current_bits()) {
    const std::string old{*bits & 4 ? 'r' : '-', *bits & 2 ? 'w' : '-', *bits & 1 ? 'x' : '-'};
    changes.set("old", report(old));
    preview = would("Updated permissions will be applied for {}: {} -> {}", scope.label(), old, wanted);
    done = ok("Updated permissions for {}", scope.label());
  }
  preview.changes = done.changes = changes;
  return {preview, [=, &context, &args] {
            try {
              if (args.flag("force")) context.call("acl.wipefacls", {args["name"]}, {{"recursive", args["recurse"]}});
              scope.call_for_each("acl.modfacl", {wanted});
            } catch (const Error& error) {
              return failed("Error updating permissions for {}: {}", scope.label(), error.message());
            }
            return done;
          }};
}

Plan plan_absent(Context& context, const Args& args) {
  if (!host::exists(args.text("name"))) return failed("{} does not exist", args["name"]).blame("name");
  const Scope scope(context, args);
  if (!scope.has_any()) return ok("Permissions are in the desired state");
  return {would("Removing permissions"), [scope, &args] {
            scope.call_for_each("acl.delfacl", {});
            return ok("Removing permissions")
                .with_change("old", Dict{{"acl_name", scope.label()}, {"acl_type", args["acl_type"]}});
          }};
}

constexpr Param kPath = {"name", "The file or folder."}, kRecurse = {"recurse=False", "And all below it."};
constexpr Param kName = {"acl_name=''", "The user or group. By default, the file's own."},
                kNames = {"acl_names=None", "The users or groups."};
constexpr Param kPermissions = {"perms=''", "Such as rwX."};

constexpr StateDef kStates[] = {
    {"acl.present",
     "Give a user or group permissions on a file.",
     {kPath,
      kType,
      kName,
      kPermissions,
      kRecurse,
      {"force=False", "When that takes a change, first remove all other entries."}},
     plan_present,
     nullptr,
     {},
     without_tools},
    {"acl.list_present",
     "The same for several.",
     {kPath, kType, kNames, kPermissions, kRecurse, {"force=False", "Remove all other entries."}},
     plan_present,
     nullptr,
     {},
     without_tools},
    {"acl.absent",
     "Remove the entry of a user or group.",
     {kPath, kType, kName, {"perms=''", "The whole entry goes.", Support::NoEffect}, kRecurse},
     plan_absent,
     nullptr,
     {},
     without_tools},
    {"acl.list_absent",
     "The same for several.",
     {kPath, kType, kNames, kRecurse},
     plan_absent,
     nullptr,
     {},
     without_tools},
};

}  // namespace
}  // namespace acl

void add_acl_states(Registry& registry) { registry.add(acl::kStates); }

}  // namespace brine
