// What is wrong with a tree, for one minion.
#pragma once

#include <map>
#include <set>

#include "base/log_control.h"
#include "sls/diagnostic.h"

namespace brine::check {

struct Rule {
  std::string_view id, meaning;
  // Whether a wrong guess at what a host would answer can cause it.
  bool depends_on_data = true;
};

inline constexpr Rule kConfig{"config", "The config cannot be used as it is.", false};
inline constexpr Rule kPillar{"pillar", "The pillar does not compile."};
inline constexpr Rule kGrains{"grains", "A pillar top file targets by grains, which a minion chooses.", false};
inline constexpr Rule kRender{"render", "A top file or an SLS does not render."};
inline constexpr Rule kStructure{"structure", "A state or an `extend` is malformed."};
inline constexpr Rule kRequisite{"requisite", "A requisite names no state, or closes a cycle."};
inline constexpr Rule kFunction{"function", "There is no such state function, or it lacks an argument.", false};
inline constexpr Rule kArgument{"argument", "A state has an argument that nothing reads.", false};
inline constexpr Rule kConflict{"conflict", "Two states want different things of one path."};
inline constexpr Rule kSource{"source", "A salt:// file is not in the tree."};
inline constexpr Rule kContents{"contents", "A managed file's template, pillar key or arguments are at fault."};
inline constexpr Rule kUnsupported{"unsupported", "Salt has this, and Brine does not.", false};
inline constexpr Rule kUnanswered{"unanswered", "A call would touch a host, and has no recorded answer.", false};
inline constexpr Rule kRules[] = {kConfig,   kPillar,   kGrains, kRender,   kStructure,   kRequisite, kFunction,
                                  kArgument, kConflict, kSource, kContents, kUnsupported, kUnanswered};

enum class Severity { Error, Warning };

// Whether the message is that of a Fault::Unsupported. Faults come from logs and outcomes, which keep only the text.
bool tells_of_a_lack(std::string_view message);

// While one lives, each warning that is logged becomes a finding.
class Findings {
 public:
  Findings();

  // What is being checked: the rule of what follows, and the place of what names none.
  void begin(const Rule& rule, std::function<Trace()> locate = {});
  void add(Severity severity, std::string text) { add(*rule_, severity, std::move(text)); }
  void add(const Rule& rule, Severity severity, std::string text);
  // Empties `problems`. Returns whether there were any.
  bool take(Problems& problems);

  // From now on an error in that file is only a warning, as it may come from the guess. "" stands for every file.
  void doubt(const std::string& path, const std::string& guess) { doubts_.try_emplace(path, guess); }

  // Each has its `rule`, `severity` and `message`, and if it has a place, its `file`, `line` and `column`.
  const List& all() const { return all_; }

 private:
  const std::string* doubt_of(std::string_view text) const;

  const Rule* rule_ = &kConfig;
  std::function<Trace()> locate_;
  std::map<std::string, std::string> doubts_;
  std::set<std::string> seen_;
  List all_;
  log::Diversion diversion_;
};

}  // namespace brine::check
