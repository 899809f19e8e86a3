#include "states/file/delta.h"

#include <algorithm>

#include "base/shell.h"
#include "host/forecast.h"
#include "host/path.h"
#include "host/place.h"
#include "modules/file/backups.h"
#include "value/order.h"

namespace brine::file {
namespace {

constexpr std::string_view kSelinuxKeys[] = {"user", "role", "type", "range"};

// How a file differs from its spec.
struct FileDelta {
  enum class Contents { Same, Absent, Different, Link };

  bool is_empty() const { return contents == Contents::Same && !drift.any() && !flags && selinux.empty(); }

  std::string path;  // Where the name leads.
  Contents contents = Contents::Same;
  struct stat info{};
  Drift drift;
  bool flags = false;
  SelinuxContext selinux;
};

void observe_labels(const FileSpec& spec, FileDelta& delta) {
  if (!S_ISREG(delta.info.st_mode)) return;
  delta.flags = spec.flags && !has_flags(delta.path, *spec.flags);
  if (spec.selinux.empty()) return;
  delta.selinux = spec.selinux.missing_from(SelinuxContext::of(delta.path).value_or(SelinuxContext()));
}

FileDelta observe(const FileSpec& spec) {
  FileDelta delta{spec.name};
  std::optional<struct stat> info = host::lstat_of(spec.name);
  if (info && S_ISLNK(info->st_mode) && spec.follow_symlinks) {
    delta.path = path::resolve(spec.name);
    info = host::lstat_of(delta.path);
  }
  if (!info) {
    delta.contents = FileDelta::Contents::Absent;
    return delta;
  }
  if (S_ISDIR(info->st_mode)) refuse("name", "Specified target {} is a directory", spec.name);
  delta.info = *info;
  if (spec.body && S_ISLNK(info->st_mode) && !spec.follow_symlinks) {
    delta.contents = FileDelta::Contents::Link;
    return delta;
  }
  // Such as a masked unit, which leads to /dev/null.
  if (spec.body && !S_ISREG(info->st_mode)) refuse("name", "Specified target {} is not a regular file", spec.name);
  if (spec.body && !spec.body->is_in(delta.path)) delta.contents = FileDelta::Contents::Different;
  delta.drift = spec.metadata.drift_of(*info);
  observe_labels(spec, delta);
  return delta;
}

class FileChange {
 public:
  FileChange(Context& context, FileSpec spec, FileDelta delta)
      : context_(context), spec_(std::move(spec)), delta_(std::move(delta)) {}

  Outcome preview() const {
    Outcome outcome =
        with_diff(would("The file {} is set to be changed\nNote: No changes made, actual changes may\nbe different due "
                        "to other states.",
                        spec_.name));
    Dict& changes = outcome.changes.as_dict();
    if (!is_new() && host::only_foreseen(spec_.name))
      return std::move(outcome).with_changes(Dict{{"newfile", spec_.name}});
    if (is_new() && changes.empty()) changes.set("newfile", spec_.name);
    spec_.metadata.report(delta_.drift, changes);
    if (delta_.flags) changes.set("attrs", *spec_.flags);
    for (size_t i = 0; i < std::size(kSelinuxKeys); ++i) {
      if (delta_.selinux.fields[i].empty()) continue;
      changes.ensure("selinux", Dict()).as_dict().set(kSelinuxKeys[i], delta_.selinux.fields[i]);
    }
    if (!spec_.body && !is_new()) outcome.comment = metadata_only_preview();
    return outcome;
  }

  Outcome apply() const {
    spec_.metadata.require_accounts();
    Outcome outcome = ok("File {} updated", spec_.name);
    try {
      if (is_new() && !spec_.makedirs && !host::is_directory(path::dirname(delta_.path))) {
        return failed("Parent directory not present").blame("name");
      }
      if (std::optional<Outcome> refusal = run_checks()) return std::move(*refusal);
      Outcome done = with_diff(outcome);
      is_new() ? create(done) : update(done);
      outcome = std::move(done);
      put_labels(outcome.changes.as_dict());
    } catch (const Error& error) {
      return failed("Unable to manage file: {}", error.message()).with_changes(outcome.changes).blame(error.argument());
    }
    return outcome;
  }

 private:
  bool is_new() const { return delta_.contents == FileDelta::Contents::Absent; }

  std::string metadata_only_preview() const {
    if (!delta_.drift.mode) return fmt::format("File {} not updated", spec_.name);
    return fmt::format("File {} will be updated with permissions {} from its current state of {}", spec_.name,
                       mode_text(*spec_.metadata.permissions.mode), mode_text(delta_.info.st_mode));
  }

  std::string diff_from(const Body& before) const {
    if (context_.option("obfuscate_templates").truthy()) return "<Obfuscated Template>";
    return spec_.show_changes ? spec_.body->diff_from(before) : "<show_changes=False>";
  }

  // What both reports say of the contents.
  Outcome with_diff(const Outcome& base) const {
    Outcome outcome{base.result, base.comment};
    std::string diff;
    if (delta_.contents == FileDelta::Contents::Link) diff = "Replace symbolic link with regular file";
    if (delta_.contents == FileDelta::Contents::Different) diff = diff_from(Body::of_file(delta_.path));
    if (is_new() && spec_.new_file_diff && spec_.body) diff = diff_from(Body());
    if (!diff.empty()) outcome.changes.as_dict().set("diff", diff);
    if (is_tolerated()) outcome.extra.set("skip_req", true);
    return outcome;
  }

  bool is_tolerated() const {
    return delta_.contents == FileDelta::Contents::Different &&
           spec_.tolerance.covers(Body::of_file(delta_.path), *spec_.body);
  }

  // The commands see a copy with the owner and mode that the file will have.
  std::optional<Outcome> run_checks() const {
    if (spec_.check.commands.empty()) return std::nullopt;
    const host::TemporaryFile trial(spec_.check.folder, spec_.check.suffix);
    const bool exists = S_ISREG(delta_.info.st_mode);
    host::Permissions permissions = spec_.metadata.permissions;
    if (exists) {
      permissions = {permissions.uid.value_or(delta_.info.st_uid), permissions.gid.value_or(delta_.info.st_gid),
                     permissions.mode.value_or(delta_.info.st_mode & ALLPERMS)};
    }
    spec_.body.value_or(exists ? Body::of_file(delta_.path) : Body()).write_to(trial.path(), permissions);
    for (const std::string& command : spec_.check.commands) {
      const Value done =
          context_.call("cmd.run_all", {command + " " + shell::quote(trial.path())}, {{"python_shell", false}});
      if (!done.as_dict().at("retcode").truthy()) continue;
      std::string comment = "check_cmd execution failed";
      for (const std::string_view stream : {"stdout", "stderr"}) {
        if (done.as_dict().get(stream).truthy()) comment += "\n" + str(done.as_dict().get(stream));
      }
      return Outcome{.result = false, .comment = comment, .extra = {{"skip_watch", true}}};
    }
    return std::nullopt;
  }

  void create(Outcome& outcome) const {
    const std::string folder = path::dirname(delta_.path);
    const std::optional<mode_t> mode = spec_.metadata.permissions.mode;
    if (spec_.makedirs)
      spec_.metadata.with_mode(spec_.dir_mode ? spec_.dir_mode : folder_mode_for(mode)).make_folders(folder);
    spec_.body ? spec_.body->write_to(delta_.path, spec_.metadata.permissions)
               : Body().write_to(delta_.path, spec_.metadata.permissions);
    restore_selinux_context(delta_.path);

    Dict& changes = outcome.changes.as_dict();
    if (spec_.body) {
      changes.ensure("diff", "New file");
    } else {
      changes.set("new", fmt::format("file {} created", spec_.name));
      outcome.comment = "Empty file";
    }
    // Salt makes a private file first, and reports how the wanted one differs from that.
    struct stat blank = require_stat(folder, true);
    blank.st_gid = blank.st_mode & S_ISGID ? blank.st_gid : ::getegid();
    blank.st_uid = ::geteuid();
    blank.st_mode = S_IFREG | 0600;
    const Metadata made = mode || !spec_.is_from_source
                              ? spec_.metadata
                              : spec_.metadata.with_mode(require_stat(delta_.path, false).st_mode & ALLPERMS);
    made.report(made.drift_of(blank), changes);
  }

  void update(Outcome& outcome) const {
    if (delta_.contents == FileDelta::Contents::Same) {
      spec_.metadata.enforce(delta_.path, delta_.info);
      if (!spec_.body) outcome.comment = "";
    } else {
      const Value backup = spec_.backup.truthy() ? spec_.backup : context_.option("backup_mode");
      if ((backup == "minion" || backup == "both") && host::is_file(delta_.path)) back_up(context_, delta_.path);
      spec_.body->write_to(delta_.path, spec_.metadata.permissions);
    }
    spec_.metadata.report(delta_.drift, outcome.changes.as_dict());
  }

  // Looks afresh, since a file that has been replaced has lost its flags.
  void put_labels(Dict& changes) const {
    if (!spec_.flags && spec_.selinux.empty()) return;
    FileDelta now{.path = delta_.path, .info = require_stat(delta_.path, false)};
    observe_labels(spec_, now);
    if (!now.selinux.empty()) {
      changes.set("selinux", now.selinux.describe_change(now.path));
      now.selinux.put_on(now.path, true);
    }
    if (now.flags) {
      const std::string old = read_flags(now.path).value_or("");
      set_flags(now.path, *spec_.flags);
      changes.set("attrs", Dict{{"old", old}, {"new", *spec_.flags}});
    }
  }

  Context& context_;
  const FileSpec spec_;
  const FileDelta delta_;
};

}  // namespace

CheckCommand::CheckCommand(const Args& args)
    : commands(args.flag("check_cmd") ? to_strings(args["check_cmd"]) : Strings()),
      folder(text_if_set(args, "tmp_dir").value_or("")),
      suffix(text_if_set(args, "tmp_ext").value_or("")) {}

Plan plan_file(Context& context, FileSpec spec) {
  FileDelta delta = observe(spec);
  if (delta.is_empty() && spec.body) {
    return Plan::settled(ok("The file {} is in the correct state", spec.name),
                         ok("File {} is in the correct state", spec.name));
  }
  if (delta.is_empty()) {
    return Plan::settled(ok("File {} not updated", spec.name),
                         ok("File {} exists with proper permissions. No changes made.", spec.name));
  }
  if (delta.path != spec.name) delta.path = host::follow_links(spec.name);  // Looking was harmless.
  if (spec.body) {
    spec.body->foresee_at(delta.path, spec.metadata.permissions);
  } else if (delta.contents == FileDelta::Contents::Absent || S_ISREG(delta.info.st_mode)) {
    (delta.contents == FileDelta::Contents::Absent ? Body() : Body::of_file(delta.path))
        .foresee_at(delta.path, spec.metadata.permissions);
  }
  const auto change = std::make_shared<FileChange>(context, std::move(spec), std::move(delta));
  return {[change] { return change->preview(); }, [change] { return change->apply(); }};
}

}  // namespace brine::file
