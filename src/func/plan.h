// What a state function returns. It observes and decides; only the engine knows whether the run is a dry one.
#pragma once

#include <functional>

#include "value/value.h"

namespace brine {

struct Outcome {
  std::optional<bool> result;  // Nullopt is Salt's None: it would change something.
  Value comment = "";          // Text, or for a few states a list of texts.
  Value changes = Dict();
  Dict extra;            // Further keys of the result, such as "warnings", or a "name" unlike the state's.
  std::string argument;  // The parameter at fault in a failure. The engine turns it into the line of the SLS.

  Outcome&& with_change(Value key, Value value) && {
    changes.as_dict().set(std::move(key), std::move(value));
    return std::move(*this);
  }
  Outcome&& with_changes(Value all) && {
    changes = std::move(all);
    return std::move(*this);
  }
  Outcome&& blame(std::string_view parameter) && {
    argument = parameter;
    return std::move(*this);
  }
};

template <typename... Args>
Outcome ok(fmt::format_string<Args...> comment, Args&&... args) {
  return {.result = true, .comment = fmt::vformat(comment, fmt::make_format_args(args...))};
}

template <typename... Args>
Outcome failed(fmt::format_string<Args...> comment, Args&&... args) {
  return {.result = false, .comment = fmt::vformat(comment, fmt::make_format_args(args...))};
}

template <typename... Args>
Outcome would(fmt::format_string<Args...> comment, Args&&... args) {
  return {.comment = fmt::vformat(comment, fmt::make_format_args(args...))};
}

// Either settled, or a change that is previewed in a dry run and applied in a real one. The engine resolves a plan
// at once, while the Context and Args that it was made from still live, so actions may refer to those two.
class Plan {
 public:
  using Action = std::function<Outcome()>;

  Plan(Outcome settled) : outcome_(std::move(settled)) {}
  Plan(Outcome preview, Action apply) : outcome_(std::move(preview)), apply_(std::move(apply)) {}
  // For a preview that takes work of its own.
  Plan(Action preview, Action apply) : preview_(std::move(preview)), apply_(std::move(apply)) {}

  // Changes nothing, but Salt words it one way in a dry run and another in a real one.
  static Plan settled(Outcome dry, Outcome real) {
    Plan plan(std::move(dry));
    plan.real_outcome_ = std::move(real);
    return plan;
  }

  bool is_settled() const { return !apply_; }
  Outcome preview() const { return preview_ ? preview_() : outcome_; }
  Outcome apply() const { return apply_ ? apply_() : real_outcome_.value_or(outcome_); }

 private:
  Outcome outcome_;
  std::optional<Outcome> real_outcome_;
  Action preview_;
  Action apply_;
};

}  // namespace brine
