// Paths as text, by the rules of Python's os.path. Only absolute() and expand_user() look at the machine.
#pragma once

#include <string>
#include <string_view>

namespace brine::path {

inline bool is_absolute(std::string_view path) { return path.starts_with('/'); }
// An absolute `name` replaces `folder`.
std::string join(std::string_view folder, std::string_view name);
std::string dirname(std::string_view path);
std::string basename(std::string_view path);
std::string normalize(std::string_view path);
std::string absolute(std::string_view path);
std::string expand_user(std::string_view path);

}  // namespace brine::path
