// What the service functions need from an init system.
#pragma once

#include "func/context.h"

namespace brine::service {

enum class Selection { All, Enabled, Disabled, Static, Running };

struct Verdict {
  bool succeeded = true;
  std::string complaint;  // Why not, if the init system explains its failures.
};

class Manager {
 public:
  virtual ~Manager() = default;

  virtual bool is_available(const std::string& name) = 0;
  // `signature` is a pattern for the service's processes, or empty.
  virtual bool is_running(const std::string& name, const std::string& signature) = 0;
  virtual bool is_enabled(const std::string& name) = 0;
  // Sorted.
  virtual Strings list(Selection selection) = 0;
  // start, stop, restart, reload, force-reload, enable or disable.
  virtual Verdict perform(const std::string& action, const std::string& name, bool wait) = 0;
};

std::unique_ptr<Manager> init_scripts(Context& context);
// `root` is another system's root folder, or empty.
std::unique_ptr<Manager> systemd(Context& context, std::string root);

// Whether /etc/rcN.d starts an init script in the current run level.
bool starts_at_boot(const std::string& script);

// What only systemd has.
bool is_masked(const std::string& name, bool runtime, const std::string& root);
void set_masked(Context& context, const std::string& name, bool masked, bool runtime, const std::string& root);
void reload_systemd(Context& context);
Dict unit_properties(const std::string& name);

}  // namespace brine::service
