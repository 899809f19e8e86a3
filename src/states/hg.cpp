// The hg state.
#include "host/atomic_file.h"
#include "host/path.h"
#include "host/tree.h"
#include "modules/arguments.h"
#include "modules/system_tool.h"
#include "states/one_call.h"

namespace brine {
namespace {

class Checkout {
 public:
  Checkout(Context& context, const Args& args) : context_(context), args_(args) {}

  Value revision() const { return call("hg.revision", {{"rev", "."}}); }

  Outcome clone() const {
    transfer("hg.clone");
    if (args_.flag("rev")) check_out();
    return ok("Repository {} cloned to {}", args_["name"], args_["target"])
        .with_changes(Dict{{"new", args_["name"]}, {"revision", revision()}});
  }

  Outcome update(const Value& before) const {
    const Value pulled = transfer("hg.pull");
    if (!args_.flag("update_head")) {
      return contains(str(pulled), "no changes found")
                 ? ok("No changes found and update_head=False so will skip updating.")
                 : ok("Update is probably required but update_head=False so we will skip updating.");
    }
    check_out();
    const Value after = revision();
    if (after == before) return ok("");
    return ok("Repository {} updated.", args_["target"])
        .with_change("revision", fmt::format("{} => {}", before, after));
  }

 private:
  Value call(std::string_view function, Dict keywords) const {
    return context_.call(function, {args_["target"]}, passing(args_, {"user"}, std::move(keywords)));
  }
  Value transfer(std::string_view function) const {
    return call(function, passing(args_, {"identity", "opts"}, {{"repository", args_["name"]}}));
  }
  void check_out() const {
    const std::string wanted = args_.flag("rev") ? text_as_written(context_, args_, "rev") : "tip";
    call("hg.update", {{"rev", wanted}, {"force", args_["clean"]}});
  }

  Context& context_;
  const Args& args_;
};

// What is in the way is only deleted once the clone is there.
Outcome clone_over(const Checkout& checkout, const std::string& target) {
  const std::string aside = host::staging_name(path::normalize(target));
  host::move(target, aside);
  Outcome done;
  try {
    done = checkout.clone();
  } catch (const Error&) {
    host::remove_all(target);
    host::move(aside, target);
    throw;
  }
  host::remove_all(aside);
  return done;
}

Plan plan_latest(Context& context, const Args& args) {
  if (!args.flag("target")) return failed("\"target\" option is required").blame("target");
  const std::string target = args.text("target");
  const Checkout checkout(context, args);
  if (host::is_directory(path::join(target, ".hg"))) {
    const Value current = checkout.revision();
    if (!current.truthy()) return failed("Seems that {} is not a valid hg repo", target).blame("target");
    return {would("Repository {} update is probably required (current revision is {})", target, current),
            [=] { return checkout.update(current); }};
  }
  const bool is_occupied = host::is_directory(target) && !host::list_directory(target).empty();
  if (is_occupied && !args.flag("force")) return failed("Directory exists, and is not empty").blame("target");
  return {would("Repository {} is about to be cloned to {}", args["name"], target),
          [=] { return is_occupied ? clone_over(checkout, target) : checkout.clone(); }};
}

constexpr StateDef kStates[] = {{"hg.latest",
                                 "Have a clone of a Mercurial repository, at its newest revision or a given one.",
                                 {{"name", "The repository's URL or path."},
                                  {"rev=None", "The revision, branch, tag or bookmark."},
                                  {"target=None", "The folder of the clone."},
                                  {"clean=False", "Discard changes that are not committed."},
                                  {"user=None", "Run hg as this user."},
                                  {"identity=None", "The private key for ssh."},
                                  {"force=False", "Delete what is in the way of a new clone."},
                                  {"opts=False", "Further options of `hg clone` and `hg pull`."},
                                  {"update_head=True", "Check the revision out after pulling."}},
                                 plan_latest,
                                 nullptr,
                                 {},
                                 needs<"hg">}};

}  // namespace

void add_hg_states(Registry& registry) { registry.add(kStates); }

}  // namespace brine
