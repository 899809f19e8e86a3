// Services as scripts in /etc/init.d.
#include <utmpx.h>

#include <set>

#include "host/files.h"
#include "host/path.h"
#include "modules/service/manager.h"
#include "modules/tool.h"

namespace brine::service {
namespace {

char run_level() {
  const utmpx wanted{.ut_type = RUN_LVL};
  setutxent();
  const utmpx* record = getutxid(&wanted);
  const char level = record ? static_cast<char>(record->ut_pid % 256) : '2';
  endutxent();
  return level;
}

std::set<std::string> scripts_started_at_boot() {
  std::set<std::string> names;
  for (const std::string& link : host::glob(fmt::format("/etc/rc[S{}].d/S[0-9][0-9]*", run_level()))) {
    names.insert(path::basename(link).substr(3));
  }
  return names;
}

class InitScripts : public Manager {
 public:
  explicit InitScripts(Context& context) : context_(context) {}

  bool is_available(const std::string& name) override {
    return !contains(name, "/") && !name.starts_with('-') && name != "README" && host::is_file("/etc/init.d/" + name);
  }

  bool is_running(const std::string& name, const std::string& signature) override {
    if (!signature.empty()) return context_.call("status.pid", {signature}).truthy();
    return is_available(name) && ask_tool({command(name, "status")}).status == 0;
  }

  bool is_enabled(const std::string& name) override { return starts_at_boot(name); }

  Strings list(Selection selection) override {
    const std::set<std::string> enabled = scripts_started_at_boot();
    Strings names = host::is_directory("/etc/init.d") ? host::list_directory("/etc/init.d") : Strings();
    std::erase_if(names, [&](const std::string& name) {
      if (name.starts_with('.') || !is_available(name) || selection == Selection::Static) return true;
      if (selection == Selection::Running) return !is_running(name, "");
      return selection != Selection::All && enabled.contains(name) != (selection == Selection::Enabled);
    });
    return names;
  }

  Verdict perform(const std::string& action, const std::string& name, bool) override {
    if (!is_available(name)) return {false};
    if (action != "enable" && action != "disable") return {tool_succeeds(context_, command(name, action))};
    if (!host::which("update-rc.d"))
      return {tool_succeeds(context_, {"chkconfig", name, action == "enable" ? "on" : "off"})};
    // A script that was never registered has no links to switch on.
    if (action == "enable" && !tool_succeeds(context_, {"update-rc.d", name, "defaults"})) return {false};
    return {tool_succeeds(context_, {"update-rc.d", name, action})};
  }

 private:
  // `service` gives the script a clean environment.
  static Strings command(const std::string& name, const std::string& action) {
    return host::which("service") ? Strings{"service", name, action} : Strings{"/etc/init.d/" + name, action};
  }

  Context& context_;
};

}  // namespace

bool starts_at_boot(const std::string& script) { return scripts_started_at_boot().contains(script); }

std::unique_ptr<Manager> init_scripts(Context& context) { return std::make_unique<InitScripts>(context); }

}  // namespace brine::service
