#pragma once

#include "base/digest.h"
#include "base/override.h"

namespace brine {

// While one lives, it notes what this thread learns from a minion and from files. Work that has learnt nothing else
// from outside need not be done again for as long as those questions get the same answers.
class Inputs {
 public:
  enum class Question : char { Request = 1, Grain, AllGrains, Type, OwnType, Contents, Names, Entries, LinkTarget };

  struct Record {
    std::string questions;  // For each, its kind, its path or name, and a NUL.
    std::string digest;     // Of the answers.
  };

  // Asking more than this again would hold up a master.
  static constexpr size_t kMostQuestions = 2000, kMostBytes = 2 << 20;

  Inputs() = default;

  static bool is_wanted() { return active && active->is_whole_; }
  static void note(Question question, std::string_view path, std::string_view answer) {
    if (is_wanted()) active->add(question, path, answer);
  }
  // For what cannot be asked again: chance, the clock, a program, the network.
  static void note_unrepeatable() {
    if (active) active->is_whole_ = false;
  }

  // Nullopt if there was anything unrepeatable, or too much.
  std::optional<Record> finish();

 private:
  void add(Question question, std::string_view path, std::string_view answer);

  static inline thread_local Inputs* active = nullptr;

  bool is_whole_ = true;
  size_t count_ = 0, bytes_ = 0;
  std::string questions_;
  Digest answers_{"sha256"};
  Override<Inputs*> scope_{active, this};
};

}  // namespace brine
