// Stands in for the minion's machine, when a tree is compiled somewhere else.
#pragma once

#include "func/context.h"

namespace brine {

// While one lives, every function counts as available, and it is offered each call first.
class StandIn {
 public:
  struct Caller {
    SourcePos position;
    const Source* rendered = nullptr;  // The file whose render led there.
  };

  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;

  // Nullopt lets the function or filter run.
  virtual std::optional<Value> answer(Context& context, Plugin kind, std::string_view function, const CallArgs& args,
                                      bool is_built_in) = 0;
  virtual bool answers_filter(std::string_view name) const = 0;

  static inline StandIn* active = nullptr;
  Caller caller;  // Empty unless a template is calling.

 protected:
  StandIn() { active = this; }
  virtual ~StandIn() { active = nullptr; }
};

}  // namespace brine
