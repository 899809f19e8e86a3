#include "modules/ret.h"

#include "base/log.h"
#include "func/registry.h"

namespace brine {
namespace {

// ret.get_jid asks the returner's get_jid, and so on.
Value ask_returner(Context& context, const Args& args) {
  Dict given = args.keywords();
  given.erase("returner");
  CallArgs call;
  for (const auto& [name, value] : given) call.positional.push_back(value);
  return context.call(Plugin::Returner, fmt::format("{}.{}", args["returner"], partition(args.function(), ".").after),
                      std::move(call));
}

constexpr Param kReturner = {"returner", "The one to ask."};

constexpr FunctionDef kFunctions[] = {
    {"ret.get_jid", "What each minion returned for a job.", {kReturner, {"jid", "The job."}}, ask_returner},
    {"ret.get_fun",
     "What each minion last returned for a function.",
     {kReturner, {"fun", "The function."}},
     ask_returner},
    {"ret.get_jids", "The jobs that are stored.", {kReturner}, ask_returner},
    {"ret.get_minions", "The minions that have returned something.", {kReturner}, ask_returner},
};

}  // namespace

void require_returners(Context& context, const Strings& names) {
  for (const std::string& name : names) {
    if (const std::string function = name + ".returner"; !context.has_function(function, Plugin::Returner)) {
      fail(Fault::Config, "The returner {}", context.registry.describe_missing(context, Plugin::Returner, function));
    }
  }
}

bool send_to_returners(Context& context, const Strings& names, const Dict& job) {
  bool all_sent = true;
  for (const std::string& name : names) {
    try {
      context.call(Plugin::Returner, name + ".returner", {{deep_copy(job)}});
    } catch (const Error& error) {
      log::error("The returner '{}' failed: {}", name, error.describe());
      all_sent = false;
    }
  }
  return all_sent;
}

void add_ret_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
