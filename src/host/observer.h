// Whatever is about to change a path says so here first, so that the journal can keep what was there.
#pragma once

#include <string>

namespace brine::host {

enum class Aspect { Whole, Permissions };

class Observer {
 public:
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;

  // A link at the path is itself what changes.
  virtual void before_change(const std::string& path, Aspect aspect) noexcept = 0;

 protected:
  // It observes for as long as it lives.
  Observer();
  virtual ~Observer();

 private:
  Observer* outer_;
};

void about_to_change(const std::string& path, Aspect aspect = Aspect::Whole);
// The same for what a link at the path leads to.
void about_to_change_target(const std::string& path, Aspect aspect = Aspect::Whole);
// These two take in all that is below a folder.
void about_to_remove(const std::string& path);
void about_to_move(const std::string& from, const std::string& to);

}  // namespace brine::host
