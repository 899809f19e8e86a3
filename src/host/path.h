// Paths as text, by the rules of Python's os.path. Only the last four look at the machine.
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
// With its dot: ".gz" for "a.tar.gz", and nothing for ".profile".
std::string extension(std::string_view path);
// Whether `path` is `folder` or lies below it. Both must be normalized.
bool is_within(std::string_view path, std::string_view folder);

std::string absolute(std::string_view path);
std::string expand_user(std::string_view path);
// Fills in $NAME and ${NAME} where the variable is set.
std::string expand_variables(std::string_view path);
// os.path.realpath: follows every link, and keeps the part that does not exist as it is.
std::string resolve(std::string_view path);

}  // namespace brine::path
