#include "check/answers.h"

#include <algorithm>

#include "base/error.h"
#include "base/one_of.h"
#include "codec/yaml.h"
#include "host/files.h"
#include "host/source_file.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine::check {

List read_answers(const std::string& path) {
  const Value all = yaml::load(Rendered::verbatim(host::read_source(path)));
  if (!all.is_none() && !all.is_list()) fail(Fault::Config, "{} must be a list of answers", path);
  for (const Value& entry : listify(all)) {
    if (!entry.is_dict() || !entry.as_dict().get("call").is_str() || !entry.as_dict().contains("return"))
      fail(Fault::Config, "Each answer in {} needs a `call` and a `return`, which {} lacks", path, repr(entry));
    for (const auto& [key, value] : entry.as_dict()) {
      const bool is_known = is_one_of(str(key), {"call", "return", "minions"}) || (key == "args" && value.is_list()) ||
                            (key == "kwargs" && value.is_dict());
      if (!is_known) fail(Fault::Config, "An answer in {} cannot have `{}: {}`", path, key, value);
    }
  }
  return listify(all);
}

std::optional<Value> AbsentHost::recorded(std::string_view function, const CallArgs& args) const {
  for (const Value& each : answers_) {
    const Dict& entry = each.as_dict();
    if (entry.at("call") != function || !glob_match(str(entry.get("minions", "*")), minion_)) continue;
    const List leading = listify(entry.get("args"));
    const bool has_keywords = std::ranges::all_of(Dict(entry.get("kwargs", Dict()).as_dict()), [&](const auto& wanted) {
      return args.keywords.get(wanted.key) == wanted.value;
    });
    if (has_keywords && std::ranges::mismatch(leading, args.positional).in1 == leading.end())
      return deep_copy(entry.at("return"));
  }
  return std::nullopt;
}

Value AbsentHost::guess(const Call& unanswered) {
  const std::string call = unanswered.describe();
  Value guessed = unanswered.likely_answer();
  const Trace place = caller.rendered ? Trace{caller.position.locate()} : Trace();
  findings_.add(
      kUnanswered, Severity::Warning,
      Diagnostic(fmt::format("{} has no recorded answer, so {} is assumed", call, repr(guessed)), place).str());
  if (is_compiling_pillar || !caller.rendered) findings_.doubt("", call);
  if (caller.rendered) findings_.doubt(caller.rendered->path, call);
  return guessed;
}

Value AbsentHost::answer(Context& context, const Call& call, const Run& run) {
  const auto& [kind, function, args, is_built_in] = call;
  if (std::optional<Value> known = recorded(function, args)) return *known;
  switch (kind) {
    // The keys are not to be had in a CI, so what is encrypted stays so.
    case Plugin::Renderer: return function == "gpg.render" ? args.positional.at(0) : run();
    case Plugin::Pillar:
      if (function == "gpg.ext_pillar") return Dict();
      if (is_built_in && is_one_of(partition(function, ".").before, {"file_tree", "stack", "nodegroups", "git"}))
        return run();
      return guess(call);
    case Plugin::Top: return guess(call);
    case Plugin::Sdb: return guess({kind, function, {List(1, args.positional.at(0))}});
    case Plugin::Module: break;
    default: return run();
  }
  // A pillar may well name the master's files by their paths.
  if (!is_built_in || is_one_of(function, {kLocalTemplate, "slsutil.renderer"})) return run();
  if (function.starts_with("log.")) return true;
  if (!is_compiling_pillar && (function == "pillar.items" || function == "pillar.data") && args.positional.empty())
    return deep_copy(context.pillar);
  return call.needs_no_machine() ? run() : guess(call);
}

}  // namespace brine::check
