// The grains that describe the machine, in groups that are each computed on first use.
#pragma once

#include <span>

#include "base/strings.h"
#include "value/value.h"

namespace brine::grains {

class Machine;

struct Group {
  std::string_view keys;  // Every grain that it may give, separated by spaces.
  Dict (*compute)(Machine&);
};

std::span<const Group> network_groups();
std::span<const Group> system_groups();
std::span<const Group> hardware_groups();
std::span<const Group> process_groups();

class Machine {
 public:
  explicit Machine(Value opts);

  Value option(std::string_view name, const Value& fallback = {}) const { return opts_.as_dict().get(name, fallback); }
  const Value& options() const { return opts_; }
  // Computes only the group that has the key, if one does.
  std::optional<Value> find(std::string_view key);
  // A grain as text, or "" if there is none.
  std::string text(std::string_view key);
  Dict all();

 private:
  struct Slot {
    const Group* group;
    std::optional<Dict> grains;
  };

  const Dict& computed(Slot& slot);

  Value opts_;
  std::vector<Slot> slots_;
};

// A small file such as those in /proc and /sys, without surrounding space. Nullopt if it cannot be read.
std::optional<std::string> read_text(const std::string& path);
// What a program prints, or nullopt if it is missing, fails or hangs.
std::optional<std::string> output_of(Strings argv);

// os, osrelease and their kin.
Dict distribution_grains();

}  // namespace brine::grains
