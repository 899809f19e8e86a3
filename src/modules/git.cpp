// The function of the git execution module that templates call.
#include "func/registry.h"
#include "host/path.h"
#include "host/process.h"

namespace brine {
namespace {

std::optional<std::string> without_git(Context&) {
  if (host::which("git")) return std::nullopt;
  return "The git execution module cannot be loaded: git unavailable.";
}

Value current_branch(Context& context, const Args& args) {
  const Value result = context.call("cmd.run_all", {List{"git", "rev-parse", "--abbrev-ref", "HEAD"}},
                                    {{"cwd", path::expand_user(args.text("cwd"))},
                                     {"runas", args["user"]},
                                     {"python_shell", false},
                                     {"ignore_retcode", args["ignore_retcode"]},
                                     {"output_encoding", args["output_encoding"]}});
  const Dict& run = result.as_dict();
  if (run.get("retcode").truthy())
    fail(Fault::Command, "Command 'git rev-parse --abbrev-ref HEAD' failed: {}", run.get("stderr"));
  return run.get("stdout");
}

constexpr FunctionDef kFunctions[] = {{"git.current_branch",
                                       "The branch that is checked out, or HEAD if none is.",
                                       {{"cwd", "The checkout."},
                                        {"user=None", "Run git as this user."},
                                        {"password=None", "Windows only.", Support::NoEffect},
                                        {"ignore_retcode=False", "Do not log a failure."},
                                        {"output_encoding=None", "The encoding of git's output, if not UTF-8."}},
                                       current_branch,
                                       {},
                                       without_git}};

}  // namespace

void add_git_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
