// Comes between a tree and the minion's machine, so that the tree can be compiled somewhere else, or watched.
#pragma once

#include <functional>

#include "func/context.h"

namespace brine {

// While one lives, each call goes through it.
class StandIn {
 public:
  struct Caller {
    SourcePos position;
    const Source* rendered = nullptr;  // The file whose render led there.
  };

  struct Call {
    // Whether it goes by its arguments, the grains, the pillar, the config and the tree alone.
    bool needs_no_machine() const;
    // Whether it learns nothing from outside but what `Inputs` notes, and leaves nothing behind.
    bool is_repeatable() const;
    // What it would give on a machine that has just been installed, and is alone.
    Value likely_answer() const;
    std::string describe() const;

    Plugin kind;
    std::string_view function;  // Or one of kFilters, or kLocalTemplate.
    const CallArgs& args;
    bool is_built_in = true;
  };
  // Makes the call after all, which uses up its arguments.
  using Run = std::function<Value()>;

  // Those that look at the machine.
  static constexpr std::string_view kFilters[] = {"which",    "dns_check",   "get_uid",      "list_files",
                                                  "is_empty", "is_bin_file", "is_text_file", "file_hashsum"};
  // A template's include of an absolute path. It gives the text, or None.
  static constexpr std::string_view kLocalTemplate = "include";

  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;

  virtual Value answer(Context& context, const Call& call, const Run& run) = 0;
  // In place of running the context's state.
  virtual void take_state(Context& /*context*/) {}

  // Then every function counts as available, and no state runs.
  static bool is_machine_absent() { return active && !active->is_on_the_machine_; }

  static inline StandIn* active = nullptr;
  Caller caller;  // Empty unless a template is calling.

 protected:
  explicit StandIn(bool is_on_the_machine = false) : is_on_the_machine_(is_on_the_machine) { active = this; }
  virtual ~StandIn() { active = nullptr; }

 private:
  bool is_on_the_machine_;
};

}  // namespace brine
