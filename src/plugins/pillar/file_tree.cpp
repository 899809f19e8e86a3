// Pillar by nodegroup: the names of the groups themselves, and trees of files.
#include <algorithm>

#include "base/utf8.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/path.h"
#include "plugins/pillar/parameters.h"
#include "sls/top.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

Strings nodegroups_of(const Context& context) {
  const Value all = context.option("nodegroups");
  Strings names = all.is_dict() ? to_strings(all.as_dict().keys()) : Strings();
  std::erase_if(names,
                [&](const std::string& name) { return !target::matches(minion_of(context), "nodegroup", name); });
  return names;
}

// Folders become mappings, and files their contents.
class TreeReader {
 public:
  TreeReader(Context& context, const Args& args) : context_(context), args_(args) {
    context_.opts = Dict(context.opts.as_dict());
    for (const std::string_view list : {"renderer_whitelist", "renderer_blacklist"})
      context_.opts.as_dict().set(list, args[list]);
  }

  Dict read(const std::string& top, const std::string& folder = "") {
    Dict tree;
    for (const std::string& name : host::list_directory(path::join(top, folder))) {
      const std::string relative = path::join(folder, name);
      const std::string path = path::join(top, relative);
      if (host::is_directory(path)) {
        tree.set(name, host::is_symlink(path) && !args_.flag("follow_dir_links") ? Dict() : read(top, relative));
      } else if (host::is_file(path)) {
        tree.set(name, contents(path, relative));
      }
    }
    return tree;
  }

 private:
  Value contents(const std::string& path, const std::string& relative) {
    std::string text = host::read_file(path);
    const Value& keep = args_["keep_newline"];
    const bool keeps =
        keep.is_list()
            ? std::ranges::any_of(to_strings(keep), [&](const std::string& glob) { return glob_match(glob, relative); })
            : keep.truthy();
    if (!keeps && text.ends_with('\n')) text.pop_back();
    if (!utf8::is_valid(text)) return Value::bytes(text);
    const bool has_pipe = args_.flag("render_default") || (text.starts_with("#!") && !text.starts_with("#!/"));
    if (!args_.flag("template") || !has_pipe) return text;
    return context_.renderer.render_data(context_, str(args_["render_default"]), make_source(path, std::move(text)), {},
                                         "base");
  }

  Context context_;
  const Args& args_;
};

// A relative one lies in each root of the pillar environment.
Strings root_folders(const Context& context, const std::string& root) {
  if (path::is_absolute(root)) return {root};
  if (!context.option("pillarenv").truthy()) fail(Fault::Command, "a relative root_dir needs `pillarenv` to be set");
  Strings folders = to_strings(context.option("pillar_roots").as_dict().get(context.option("pillarenv")));
  for (std::string& folder : folders) folder = path::join(folder, root);
  return folders;
}

Value file_tree(Context& context, const Args& args) {
  Strings roots = root_folders(context, args.text("root_dir"));
  std::erase_if(roots, std::not_fn(host::is_directory));
  if (roots.empty()) fail(Fault::Command, "root_dir {} is not a directory", args["root_dir"]);
  Strings groups = nodegroups_of(context);
  std::ranges::sort(groups);
  TreeReader reader(context, args);
  Dict data;
  const auto add = [&](const std::string& root, std::string_view kind, const std::string& name) {
    const std::string folder = fmt::format("{}/{}/{}", root, kind, name);
    if (!contains(name, "/") && trim(name, ".") == name && host::is_directory(folder))
      update_nested(data, reader.read(folder));
  };
  for (const std::string& root : roots) {
    for (const std::string& group : groups) add(root, "nodegroups", group);
    add(root, "hosts", args.text("minion_id"));
  }
  return data;
}

constexpr FunctionDef kPillars[] = {
    {"file_tree.ext_pillar",
     "The files under hosts/ID and nodegroups/NAME.",
     {kMinionId,
      kPillarSoFar,
      {"root_dir", "The folder that has those two."},
      {"follow_dir_links=False", "Follow links to folders."},
      {"debug=False", "Log more.", Support::NoEffect},
      {"keep_newline=False", "Keep each file's last newline, or that of those matching these globs."},
      {"render_default=None", "The renderer for a file that names none."},
      {"renderer_blacklist=None", "Renderers that files may not use."},
      {"renderer_whitelist=None", "The only ones that they may."},
      {"template=False", "Render the files."}},
     file_tree},
    {"nodegroups.ext_pillar",
     "The nodegroups that the minion is in.",
     {kMinionId, kPillarSoFar, {"pillar_name=None", "The key, if not `nodegroups`."}},
     [](Context& context, const Args& args) {
       return Value(
           Dict{{args.optional_text("pillar_name").value_or("nodegroups"), Value::list_of(nodegroups_of(context))}});
     }},
};

}  // namespace

void add_file_tree_sources(Registry& registry) { registry.add(kPillars, Plugin::Pillar); }

}  // namespace brine
