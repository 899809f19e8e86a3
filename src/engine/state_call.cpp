#include "engine/state_call.h"

#include <cmath>
#include <random>

#include "base/log.h"
#include "base/secrets.h"
#include "base/time.h"
#include "engine/guards.h"
#include "engine/keywords.h"
#include "engine/slots.h"
#include "func/stand_in.h"
#include "host/umask.h"
#include "sls/diagnostic.h"
#include "sls/top.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

constexpr std::string_view kTimeOfDay = "%H:%M:%S.%f";

std::string function_of(const Dict& low, std::string_view key) {
  return fmt::format("{}.{}", low.get("state"), low.get(key));
}

// A listener's function is "mod_watch", and its `sfun` the one that it was declared with.
const Registered<StateDef>* record_of(Context& context, const Dict& low) {
  const bool is_handler = low.get("fun") == "mod_watch" && low.contains("sfun");
  const Registered<StateDef>* declared =
      is_handler ? context.registry.state(context, function_of(low, "sfun")) : nullptr;
  return declared && declared->def.on_watch ? declared : context.registry.state(context, function_of(low, "fun"));
}

std::optional<mode_t> parse_umask(const Value& umask) {
  const std::optional<int64_t> bits = parse_int(str(umask), 8);
  return bits && *bits >= 0 && *bits <= 0777 ? std::optional<mode_t>(*bits) : std::nullopt;
}

struct Retry {
  explicit Retry(const Value& given) {
    if (given.is_false()) attempts = 0;
    if (!given.is_dict()) return;
    for (const auto& [key, value] : given.as_dict()) {
      int64_t* number = key == "attempts"   ? &attempts
                        : key == "interval" ? &interval
                        : key == "splay"    ? &splay
                                            : nullptr;
      if (number && value.is_int() && value.as_int() >= 0) {
        *number = value.as_int();
      } else if (key == "until" && value.is_bool()) {
        until = value.is_true();
      } else {
        log::warning("An invalid value was passed for the retry {}, using the default", key);
      }
    }
  }

  int64_t pause() const {
    std::random_device source;
    return interval + std::uniform_int_distribution<int64_t>(0, splay)(source);
  }

  bool until = true;
  int64_t attempts = 2;
  int64_t interval = 30;
  int64_t splay = 0;
};

Value hidden(const Value& value) {
  if (value.is_dict()) {
    Dict entries = value.as_dict();
    for (auto& [key, item] : entries) item = hidden(item);
    return entries;
  }
  if (!value.is_sequence()) return value.truthy() ? kMask : value;
  List items = value.as_list();
  for (Value& item : items) item = hidden(item);
  return items;
}

class StateCall {
 public:
  StateCall(Context& context, const Origins& origins, Mode mode)
      : context_(context), low_(context.state->low()), origins_(origins), mode_(mode), name_(low_.get("name")) {}

  Dict run(bool is_triggered, const std::function<void(Outcome&)>& review) {
    const Clock::time_point start = Clock::now();
    const std::string start_time = format_time(start, kTimeOfDay);
    log::info("Running state [{}] at time {}", shown_name(), start_time);
    Outcome outcome = call(is_triggered);
    review(outcome);
    const double milliseconds =
        std::round(std::chrono::duration<double, std::micro>(Clock::now() - start).count()) / 1000;

    if (is_secret()) {
      outcome.comment = hidden(outcome.comment);
      outcome.changes = hidden(outcome.changes);
      outcome.extra.erase("name");
    }
    report(outcome);
    log::info("Completed state [{}] (duration_in_ms={})", shown_name(), milliseconds);
    constexpr size_t kUsualKeys = 9;
    Dict result;
    result.reserve(kUsualKeys + outcome.extra.size());
    result.set("name", shown_name());
    result.set("changes", outcome.changes);
    result.set("result", outcome.result);
    result.set("comment", outcome.comment);
    result.update(outcome.extra);
    result.set("__sls__", low_.get("__sls__"));
    result.set("__run_num__", std::max(attempts_ - 1, 0));
    result.set("start_time", start_time);
    result.set("duration", milliseconds);
    result.set("__id__", low_.get("__id__"));
    return result;
  }

 private:
  using Planner = Plan (*)(Context&, const Args&);

  bool is_secret() const { return low_.get("no_log").truthy(); }
  Value shown_name() const { return is_secret() ? hidden(name_) : name_; }

  Outcome call(bool is_triggered) {
    std::optional<log::Silence> silence;
    if (is_secret()) silence.emplace();
    if (const Strings faults = faults_of(context_, low_); !faults.empty()) return failed("{}\n", join(faults, "\n"));
    record_ = record_of(context_, low_);
    const bool is_listener = low_.get("fun") == "mod_watch" && record_->def.on_watch;
    Outcome outcome = with_retries(is_listener ? record_->def.on_watch : record_->def.plan);
    const bool asks_for_handler = outcome.extra.take("force_mod_watch").value_or(false).truthy();
    if (!is_triggered || !record_->def.on_watch || outcome.extra.get("skip_watch").truthy()) return outcome;
    if (!outcome.changes.truthy()) return with_retries(record_->def.on_watch);
    if (!asks_for_handler && outcome.result == false) outcome.extra.set(kOwesNoHandler, true);
    if (!asks_for_handler || outcome.result == false) return outcome;
    Outcome reaction = with_retries(record_->def.on_watch);
    reaction.comment = fmt::format("{}\n{}", outcome.comment, reaction.comment);
    reaction.changes = merge(outcome.changes.as_dict(), reaction.changes.as_dict());
    return reaction;
  }

  Outcome with_retries(Planner planner) {
    Outcome outcome = attempt(planner);
    if (!low_.contains("retry")) return outcome;
    const Retry retry(low_.get("retry"));
    if (mode_ == Mode::Preview) {
      outcome.comment = fmt::format(
          "{}  The state would be retried every {} seconds (with a splay of up to {} seconds) a maximum of {} times or "
          "until a result of {} is returned",
          outcome.comment, retry.interval, retry.splay, retry.attempts, Value(retry.until));
      return outcome;
    }
    std::string history;
    for (int64_t number = 1; outcome.result != retry.until && number < retry.attempts; ++number) {
      history += fmt::format("Attempt {}: Returned a result of \"{}\", with the following comment: \"{}\"\n", number,
                             Value(outcome.result), outcome.comment);
      const int64_t pause = retry.pause();
      log::info("State result does not match retry until value, state will be re-run in {} seconds", pause);
      sleep_seconds(static_cast<double>(pause));
      outcome = attempt(planner);
    }
    outcome.comment = history + str(outcome.comment);
    return outcome;
  }

  Outcome attempt(Planner planner) {
    ++attempts_;
    Outcome outcome;
    try {
      std::optional<Outcome> skipped = check_guards(context_, low_);
      outcome = skipped ? std::move(*skipped) : plan_and_resolve(planner);
      if (low_.get("check_cmd").truthy() && !record_->signature().position_of("check_cmd") && mode_ != Mode::Mock) {
        apply_check_cmd(context_, low_.get("check_cmd"), outcome);
      }
    } catch (const Error& error) {
      const bool is_expected = error.fault() == Fault::Invocation || error.fault() == Fault::Unsupported;
      outcome = is_expected
                    ? failed("{}", error.describe())
                    : failed("An exception occurred in this state: {}: {}", error.python_name(), error.describe());
      outcome.argument = error.argument();
    }
    if (outcome.comment.is_sequence()) outcome.comment = join(to_strings(outcome.comment), "\n");
    return outcome;
  }

  Outcome plan_and_resolve(Planner planner) {
    if (mode_ == Mode::Mock) return ok("Not called, mocked");
    if (!meets_global_conditions()) return would("Failed to meet global state conditions. State not called.");
    const Args args = record_->signature().bind_by_name(arguments());
    const host::UmaskScope scope(low_.contains("umask") ? parse_umask(low_.get("umask")) : std::nullopt);
    const Plan plan = planner(context_, args);
    if (mode_ == Mode::Preview) return plan.preview();
    if (plan.is_settled()) return plan.apply();
    ++context_.changes_made();
    Outcome outcome = plan.apply();
    ++context_.changes_made();
    return outcome;
  }

  Dict arguments() {
    Dict own = own_arguments(low_, record_->signature());
    for (auto& [key, value] : own) {
      try {
        value = fill_slots(context_, value);
      } catch (Error& error) {
        error.blame(str(key));
        throw;
      }
    }
    name_ = own.get("name");
    return own;
  }

  bool meets_global_conditions() {
    const Value table = context_.option("global_state_conditions");
    if (!table.is_dict()) return true;
    List conditions;
    for (const Value& key : {Value("*"), low_.get("state"), Value(function_of(low_, "fun"))}) {
      std::ranges::copy(listify(table.as_dict().get(key)), std::back_inserter(conditions));
    }
    return conditions.empty() || std::ranges::any_of(conditions, [&](const Value& condition) {
             return target::matches(minion_of(context_), "compound", condition);
           });
  }

  void report(Outcome& outcome) const {
    const Value summary = outcome.changes.truthy() ? outcome.changes : outcome.comment;
    if (outcome.result != false) return log::info("{}", summary);
    // The source line could show what no_log is there to hide.
    Trace place = is_secret() ? Trace() : origins_.locate(low_, {outcome.argument});
    log::error("{}", Diagnostic(str(summary), place).str());
    if (!outcome.argument.empty() && !place.empty()) {
      outcome.comment = Value::make<Diagnostic>(str(outcome.comment), std::move(place));
    }
  }

  Context& context_;
  const Dict& low_;
  const Origins& origins_;
  Mode mode_;
  Value name_;
  int attempts_ = 0;
  const Registered<StateDef>* record_ = nullptr;
};

}  // namespace

Strings faults_of(Context& context, const Dict& low) {
  Strings faults;
  for (const std::string_view key : {"state", "fun", "name"}) {
    if (!low.contains(key)) faults.push_back(fmt::format("Missing \"{}\" data", key));
  }
  const Value sls = low.get("__sls__");
  if (const Value name = low.get("name"); name.truthy() && !name.is_str()) {
    faults.push_back(fmt::format("ID '{}' {}is not formed as a string, but is a {}", name,
                                 sls.is_none() ? "" : fmt::format("in SLS '{}' ", sls), name.type_name()));
  }
  if (low.contains("umask") && !parse_umask(low.get("umask")))
    faults.push_back(fmt::format("Invalid umask: {}", low.get("umask")));
  if (!faults.empty()) return faults;

  const Registered<StateDef>* record = record_of(context, low);
  if (!record || (!StandIn::is_machine_absent() && record->unavailable(context))) {
    const std::string function = function_of(low, "fun");
    const std::string reason = "Reason: " + context.registry.describe_missing(context, Plugin::State, function);
    if (sls.is_none()) faults.push_back(fmt::format("Specified state '{}' was not found", function));
    if (!sls.is_none()) faults.push_back(fmt::format("State '{}' was not found in SLS '{}'", function, sls));
    if (!sls.is_none() || !reason.ends_with("' is not available.")) faults.push_back(reason);
    return faults;
  }
  for (const Signature::Named& param : record->signature().named()) {
    if (!param.fallback && !low.contains(param.name)) {
      faults.push_back(fmt::format("Missing parameter {} for state {}", param.name, record->def.name));
    }
  }
  return faults;
}

Dict call_state(Context& context, const Origins& origins, Mode mode, bool is_triggered,
                const std::function<void(Outcome&)>& review) {
  return StateCall(context, origins, mode).run(is_triggered, review);
}

Dict own_arguments(const Dict& low, const Signature& signature) {
  if (low.get("beacon").truthy() && !signature.position_of("beacon"))
    throw Error(Error(Fault::Unsupported, "Brine does not support the 'beacon' argument of a state").blame("beacon"));
  Dict own;
  own.reserve(low.size());
  for (const auto& [key, value] : low) {
    if (!key.is_str() || !is_engine_keyword(key.as_str()) || signature.position_of(key.as_str())) own.set(key, value);
  }
  return own;
}

Dict result_without_running(const Dict& low, bool succeeded, std::string_view comment) {
  const Value name = low.get("name");
  return {{"changes", Dict()},
          {"result", succeeded},
          {"duration", 0.0},
          {"start_time", format_time(Clock::now(), kTimeOfDay)},
          {"comment", comment},
          {"__state_ran__", false},
          {"__run_num__", 0},
          {"__sls__", low.get("__sls__")},
          {"__id__", low.get("__id__")},
          {"name", low.get("no_log").truthy() ? hidden(name) : name}};
}

}  // namespace brine
