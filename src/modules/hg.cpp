// The hg execution module: Mercurial.
#include "func/registry.h"
#include "modules/system_tool.h"
#include "modules/user_tool.h"

namespace brine {
namespace {

// HGPLAIN keeps the user's language and aliases out of what is read here.
Dict options_for(const Args& args, const Value& folder) {
  return {{"cwd", folder}, {"runas", args["user"]}, {"env", Dict{{"HGPLAIN", "1"}}}};
}

Strings hg(const Strings& words) { return Strings{"hg", "--noninteractive"} + words; }

ToolOutput ask(Context& context, const Args& args, const Value& folder, const Strings& words) {
  return run_user_tool(context, hg(words), options_for(args, folder));
}

Value change(Context& context, const Args& args, const Value& folder, const Strings& words) {
  const ToolOutput done = change_with_user_tool(context, hg(words), options_for(args, folder));
  if (!done.ok()) fail(Fault::Command, "Hg command failed: {}", done.err.empty() ? done.out : done.err);
  return done.out;
}

Strings own_options(const Args& args) { return args.flag("opts") ? words_in(args["opts"]) : Strings(); }

Strings transfer_options(const Args& args) {
  if (!args.flag("identity")) return own_options(args);
  return own_options(args) + Strings{"--ssh", shell::join({"ssh", "-i", args.text("identity")})};
}

std::string revision_option(const Args& args) { return "--rev=" + args.text("rev"); }

Value revision(Context& context, const Args& args) {
  const ToolOutput done =
      ask(context, args, args["cwd"],
          Strings{"identify", "--id", revision_option(args)} + words_if(!args.flag("short"), {"--debug"}));
  return done.ok() && !done.out.empty() ? split_lines(done.out).back() : "";
}

Value describe(Context& context, const Args& args) {
  const std::string layout = "--template={latesttag}-{latesttagdistance}-{node|short}";
  return ask(context, args, args["cwd"], {"log", revision_option(args), layout}).out;
}

Value archive(Context& context, const Args& args) {
  return change(context, args, args["cwd"],
                Strings{"archive", revision_option(args)} + option_from(args, "fmt", "--type") +
                    option_from(args, "prefix", "--prefix") + Strings{"--", args.text("output")});
}

Value pull(Context& context, const Args& args) {
  return change(context, args, args["cwd"],
                Strings{"pull"} + transfer_options(args) + option_from(args, "repository", "--"));
}

Value update(Context& context, const Args& args) {
  return change(context, args, args["cwd"],
                Strings{"update", revision_option(args)} + words_if(args.flag("force"), {"--clean"}));
}

Value clone(Context& context, const Args& args) {
  return change(context, args, {},
                Strings{"clone"} + transfer_options(args) + Strings{"--", args.text("repository"), args.text("cwd")});
}

Value status_of(Context& context, const Args& args, const Value& folder) {
  const Dict meanings{{"M", "modified"}, {"A", "added"},       {"R", "removed"}, {"C", "clean"},
                      {"!", "missing"},  {"?", "not tracked"}, {"I", "ignored"}, {" ", "origin of the previous file"}};
  const ToolOutput done = ask(context, args, folder, Strings{"status"} + own_options(args));
  if (!done.ok()) fail(Fault::Command, "Hg command failed: {}", done.err);
  Dict files;
  for (const std::string_view line : split_lines(done.out)) {
    if (line.size() < 3 || line[1] != ' ') continue;
    files.ensure(meanings.at(line.substr(0, 1)), List()).as_list().emplace_back(line.substr(2));
  }
  return files;
}

Value status(Context& context, const Args& args) {
  if (!args["cwd"].is_sequence()) return status_of(context, args, args["cwd"]);
  Dict by_folder;
  for (const Value& folder : args["cwd"].as_list()) by_folder.set(folder, status_of(context, args, folder));
  return by_folder;
}

constexpr Param kFolder{"cwd", "The repository's folder."};
constexpr Param kRevision{"rev='tip'", "A revision, branch, tag or bookmark."};
constexpr Param kUser{"user=None", "Run hg as this user."};
constexpr Param kOptions{"opts=None", "Further options of the command."};
constexpr Param kIdentity{"identity=None", "The private key for ssh."};
constexpr Availability kNeedsHg = needs<"hg">;

// clang-format off
constexpr FunctionDef kFunctions[] = {
    {"hg.revision", "The id of a revision, or '' if there is none.",
     {kFolder, kRevision, {"short=False", "Only its first 12 digits."}, kUser}, revision, {}, kNeedsHg},
    {"hg.describe", "The latest tag, the distance from it and the short id, with dashes between.",
     {kFolder, kRevision, kUser}, describe, {}, kNeedsHg},
    {"hg.archive", "Write a revision's files to an archive.",
     {kFolder, {"output", "The archive's path."}, kRevision, {"fmt=None", "files, tar, tbz2, tgz, txz, uzip or zip."},
      {"prefix=None", "The folder at the top of the archive."}, kUser},
     archive, {}, kNeedsHg},
    {"hg.pull", "Fetch new revisions.",
     {kFolder, kOptions, kUser, kIdentity, {"repository=None", "From here, instead of where it was cloned from."}},
     pull, {}, kNeedsHg},
    {"hg.update", "Check a revision out.",
     {kFolder, {"rev", "The revision."}, {"force=False", "Discard changes that are not committed."}, kUser},
     update, {}, kNeedsHg},
    {"hg.clone", "Copy a repository.", {kFolder, {"repository", "Its URL or path."}, kOptions, kUser, kIdentity},
     clone, {}, kNeedsHg},
    {"hg.status", "The files that differ from the revision, by how they do. A list of folders gives a dict of those.",
     {kFolder, kOptions, kUser}, status, {}, kNeedsHg},
};
// clang-format on

}  // namespace

void add_hg_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
