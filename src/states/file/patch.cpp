#include "base/regex.h"
#include "base/shell.h"
#include "host/path.h"
#include "host/process.h"
#include "modules/file/edits.h"
#include "modules/file/source.h"
#include "states/file/common.h"
#include "value/order.h"

namespace brine::file {
namespace {

// The user's options for patch. The state needs three of them for itself, and keeps the strip level apart.
struct PatchOptions {
  explicit PatchOptions(const Args& args) : strip(args.optional_text("strip")) {
    const Strings words = args["options"].is_sequence() ? to_strings(args["options"])
                                                        : shell::split(text_if_set(args, "options").value_or(""));
    Strings forbidden;
    for (size_t i = 0; i < words.size(); ++i) {
      const std::string& word = words[i];
      if (Regex("-[Nro]|--forward|--reject-file|--output").match(word)) {
        forbidden.push_back(word);
      } else if (word.starts_with("-p") || word.starts_with("--strip")) {
        const bool is_short = word.starts_with("-p");
        strip = is_short                                    ? word.substr(2)
                : word == "--strip" && i + 1 < words.size() ? words[++i]
                                                            : std::string(partition(word, "=").after);
        if (!is_digits(*strip)) {
          refuse("options", "Invalid format for '{}' CLI option. Consider using the 'strip' option for this state.",
                 is_short ? "-p" : "-strip");
        }
      } else {
        others.push_back(word);
      }
    }
    if (!forbidden.empty()) refuse("options", "The following CLI options are not allowed: {}", join(forbidden, ", "));
  }

  Strings others;
  std::optional<std::string> strip;
};

class Patch {
 public:
  Patch(Context& context, const Args& args, std::string name)
      : context_(context), name_(std::move(name)), options_(args) {
    if (!host::is_directory(name_)) options_.strip.reset();
    Origin origin{.hash = args["source_hash"],
                  .saltenv = text_if_set(args, "saltenv").value_or(context.saltenv()),
                  .hash_name = args.optional_text("source_hash_name"),
                  .skip_verify = args.flag("skip_verify")};
    origin.choose(context, args["source"]);
    Template(args).render_file(context, origin, obtain(context, origin, name_)).write_to(patch_.path(), {});
  }

  // Patches into a scratch file. Nullopt if that went cleanly, and `trial` is then what patch said.
  std::optional<Outcome> rehearse(const std::optional<std::string>& reject_file, Value& trial) const {
    const host::TemporaryFile output, scratch_rejects;
    const std::string rejects = reject_file.value_or(scratch_rejects.path());
    trial = run({"-N", "-r", rejects, "-o", output.path()});
    const Dict& said = trial.as_dict();
    if (!said.at("retcode").truthy()) return std::nullopt;
    const auto info = host::stat_of(rejects);
    if (!info || info->st_size == 0 || (said.at("retcode") == Value(2) && said.at("stderr").truthy())) {
      return failed("{}", said.at(said.at("stderr").truthy() ? "stderr" : "stdout"));
    }
    // Only if the whole of it can be taken back has the whole of it been applied.
    if (!run({"-R", "-f"}, true).as_dict().at("retcode").truthy()) return ok("Patch was already applied");
    return failed(
        "Patch would not apply cleanly, no changes made. Results of dry-run are below.{}\n\n{}",
        reject_file ? "" : " Run state again using the reject_file option to save rejects to a persistent file.",
        trim(fmt::format("{}\n{}", said.at("stdout"), said.at("stderr"))));
  }

  Value run(const Strings& more = {}, bool dry_run = false) const {
    Strings options = options_.others;
    options.insert(options.end(), more.begin(), more.end());
    if (options_.strip) options.push_back("-p" + *options_.strip);
    return run_patch(context_, name_, patch_.path(), std::move(options), dry_run);
  }

 private:
  Context& context_;
  const std::string name_;
  PatchOptions options_;
  const host::TemporaryFile patch_;
};

Plan plan_patch(Context& context, const Args& args) {
  if (!host::which("patch")) return failed("patch executable not found on minion");
  if (!args.flag("name")) refuse("name", "A file/directory to be patched is required");
  const std::string name = absolute_path_argument(args, "name", "{} is not an absolute path");
  if (!host::exists(name)) refuse("name", "{} does not exist", name);
  const std::optional<std::string> reject_file = args.optional_text("reject_file");
  if (reject_file && !path::is_absolute(*reject_file))
    refuse("reject_file", "'{}' is not an absolute path", *reject_file);
  if (reject_file && !host::is_directory(path::dirname(*reject_file))) {
    refuse("reject_file", "Parent directory for reject_file '{}' either does not exist, or is not a directory",
           *reject_file);
  }
  std::shared_ptr<const Patch> patch;
  try {
    patch = std::make_shared<Patch>(context, args, name);
  } catch (const SourceMissing& error) {
    return failed("Unable to manage file: {}", error.message()).blame("source");
  }
  Value trial;
  if (std::optional<Outcome> verdict = patch->rehearse(reject_file, trial)) return std::move(*verdict);
  return {would("The patch would be applied").with_changes(trial), [patch] {
            const Value done = patch->run();
            return (done.as_dict().at("retcode").truthy() ? failed("Failed to apply patch")
                                                          : ok("Patch successfully applied"))
                .with_changes(done);
          }};
}

constexpr std::string_view kUnused = "No longer used.";

constexpr StateDef kStates[] = {
    {"file.patch",
     "Keep a patch applied to a file or folder. One that does not apply cleanly changes nothing.",
     {{"name", "The absolute path of what is patched."},
      {"source=None", "The patch's source."},
      kSourceHash,
      kSourceHashName,
      kSkipVerify,
      {"template=None", "The engine that renders the patch."},
      kTemplateContext,
      kTemplateDefaults,
      {"options=''", "Options for patch, other than -N, -r and -o."},
      {"reject_file=None", "Where to save the hunks that do not apply."},
      {"strip=None", "For a folder, how many leading parts to strip from the patch's paths."},
      {"saltenv=None", "The environment of the source."},
      kStrayKeys,
      {"hash=None", kUnused, Support::NoEffect},
      {"dry_run_first=None", kUnused, Support::NoEffect}},
     plan_patch},
};

}  // namespace

void add_patch_state(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
