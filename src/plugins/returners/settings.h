#pragma once

#include "func/registry.h"
#include "modules/ret.h"

namespace brine {

inline constexpr Param kReturn = {"ret", "The job: its jid, id, fun, fun_args, return, retcode and success."};
inline constexpr Param kJobId = {"jid", "The job."};
inline constexpr Param kFunction = {"fun", "The function."};

// A returner's options. Each is in the config, grains or pillar, as `syslog.level` or under `syslog`. The
// job may name another section with `ret_config`, and set options itself with `ret_kwargs`.
class ReturnerSettings {
 public:
  ReturnerSettings(Context& context, std::string_view prefix) : context_(context), prefix_(prefix) {}

  Value get(std::string_view name, const Value& fallback = {}) const;
  std::string text(std::string_view name, std::string_view fallback) const { return str(get(name, fallback)); }
  // Fails with Fault::Config if it is not set.
  std::string required(std::string_view name) const;

 private:
  Context& context_;
  std::string prefix_;
};

}  // namespace brine
