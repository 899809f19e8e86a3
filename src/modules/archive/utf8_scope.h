#pragma once

#include <clocale>

namespace brine::archives {

// libarchive converts names to the thread's character set, and loses those that do not fit it.
class Utf8Scope {
 public:
  Utf8Scope() : previous_(uselocale(utf8())) {}
  Utf8Scope(const Utf8Scope&) = delete;
  Utf8Scope& operator=(const Utf8Scope&) = delete;
  ~Utf8Scope() { uselocale(previous_); }

 private:
  static locale_t utf8() {
    static auto* const locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return locale;
  }

  locale_t previous_;
};

}  // namespace brine::archives
