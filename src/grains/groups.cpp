#include "grains/groups.h"

#include "base/utf8.h"
#include "host/files.h"
#include "host/process.h"

namespace brine::grains {
namespace {

bool lists(std::string_view keys, std::string_view key) {
  while (!keys.empty()) {
    const Partition next = partition(keys, " ");
    if (next.before == key) return true;
    keys = next.after;
  }
  return false;
}

}  // namespace

Machine::Machine(Value opts) : opts_(std::move(opts)) {
  for (const std::span<const Group> groups : {network_groups(), system_groups(), hardware_groups(), process_groups()}) {
    for (const Group& group : groups) slots_.push_back({&group});
  }
}

const Dict& Machine::computed(Slot& slot) {
  if (!slot.grains) slot.grains = slot.group->compute(*this);
  return *slot.grains;
}

std::optional<Value> Machine::find(std::string_view key) {
  for (Slot& slot : slots_) {
    if (!lists(slot.group->keys, key)) continue;
    if (const Value* value = computed(slot).find(key)) return *value;
  }
  return std::nullopt;
}

std::string Machine::text(std::string_view key) { return str(find(key).value_or("")); }

Dict Machine::all() {
  Dict grains;
  for (Slot& slot : slots_) grains.update(computed(slot));
  return grains;
}

std::optional<std::string> read_text(const std::string& path) {
  const std::optional<std::string> contents = host::try_read_file(path);
  if (!contents) return std::nullopt;
  return utf8::replace_invalid(trim(*contents, {" \t\r\n\0", 5}));
}

std::optional<std::string> output_of(Strings argv) {
  const std::optional<std::string> program = host::which(argv[0]);
  if (!program) return std::nullopt;
  argv[0] = *program;
  const host::Finished done = host::run({.argv = std::move(argv), .env = {{"LC_ALL", "C"}}, .timeout_seconds = 5});
  if (done.status != 0) return std::nullopt;
  return utf8::replace_invalid(trim(done.out));
}

}  // namespace brine::grains
