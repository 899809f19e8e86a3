#include "base/log.h"

#include "func/registry.h"

namespace brine {
namespace {

template <log::Level kLevel>
Value write(Context& /*context*/, const Args& args) {
  log::Writer<kLevel>()("{}", args.at(0));
  return true;
}

constexpr Param kMessage = {"message", "What to log."};

constexpr FunctionDef kFunctions[] = {
    {"log.debug", "Log at the debug level.", {kMessage}, write<log::Level::Debug>},
    {"log.info", "Log at the info level.", {kMessage}, write<log::Level::Info>},
    {"log.warning", "Log at the warning level.", {kMessage}, write<log::Level::Warning>},
    {"log.error", "Log at the error level.", {kMessage}, write<log::Level::Error>},
    {"log.exception", "The same as log.error.", {kMessage}, write<log::Level::Error>},
    {"log.critical", "Log at the critical level.", {kMessage}, write<log::Level::Critical>},
};

}  // namespace

void add_log_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
