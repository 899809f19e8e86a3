#include "modules/file/arguments.h"

#include "host/files.h"
#include "host/path.h"

namespace brine::file {

std::string path_argument(const Args& args, std::string_view parameter) {
  return path::expand_user(host::c_path(args.text(parameter)));
}

std::string absolute_path_argument(const Args& args, std::string_view parameter, std::string_view message) {
  std::string path = path_argument(args, parameter);
  if (!path::is_absolute(path)) Args::reject(parameter, replace_all(message, "{}", path));
  return path;
}

std::optional<std::string> text_if_set(const Args& args, std::string_view parameter) {
  return args.flag(parameter) ? args.optional_text(parameter) : std::nullopt;
}

}  // namespace brine::file
