#include "sls/catalogue.h"

#include <algorithm>

namespace brine {
namespace {

constexpr std::string_view kInit = "/init.sls";
constexpr std::string_view kExtension = ".sls";

}  // namespace

SourceRef find_sls(FileServer& files, std::string_view saltenv, std::string_view sls) {
  const std::string stem = replace_all(sls, ".", "/");
  SourceRef source = files.read(saltenv, stem + std::string(kExtension));
  return source ? source : files.read(saltenv, stem + std::string(kInit));
}

Strings list_sls(FileServer& files, std::string_view saltenv) {
  Strings names;
  for (std::string_view path : files.list(saltenv, "").files) {
    if (!path.ends_with(kExtension)) continue;
    path.remove_suffix(path.ends_with(kInit) ? kInit.size() : kExtension.size());
    names.push_back(replace_all(path, "/", "."));
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

Strings expand_sls(FileServer& files, std::string_view saltenv, std::string_view pattern) {
  Strings names = is_glob(pattern) ? list_sls(files, saltenv) : Strings();
  std::erase_if(names, [&](const std::string& name) { return !glob_match(pattern, name); });
  if (names.empty()) names.emplace_back(pattern);
  return names;
}

std::optional<std::string> resolve_relative(std::string_view include, std::string_view sls, const Source& source) {
  const std::string_view rest = trim_left(include, ".");
  const size_t levels = include.size() - rest.size();
  if (levels == 0) return std::string(include);
  const std::string dotted = replace_all(sls, "/", ".");
  Views parts = split(dotted, ".");
  if (source.name.ends_with(kInit) && parts.back() != "init") parts.emplace_back("init");
  if (levels > parts.size()) return std::nullopt;
  parts.resize(parts.size() - levels);
  if (!rest.empty()) parts.push_back(rest);
  return join(parts, ".");
}

bool has_environment(FileServer& files, std::string_view saltenv) {
  return saltenv == "base" || std::ranges::any_of(files.environments(), [&](const std::string& name) {
           return name == saltenv || name == "__env__";
         });
}

}  // namespace brine
