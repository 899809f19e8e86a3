#include "ssh/allowance.h"

#include <algorithm>

#include "fleet/file_requests.h"
#include "func/plugin.h"
#include "host/path.h"
#include "roots/local_roots.h"

namespace brine::ssh {
namespace {

bool is_among_modules(std::string_view path) {
  const std::string_view top = partition(path, "/").before;
  return top.starts_with('_') && std::ranges::any_of(kPlugins, [&](const PluginNames& plugin) {
           return plugin.kind != Plugin::Runner && plugin.folder == top.substr(1);
         });
}

}  // namespace

void Allowance::add(Extent extent, std::string_view saltenv, std::string_view path) {
  if (std::optional<std::string> plain = confined(path)) allowed_.emplace(extent, saltenv, std::move(*plain));
}

bool Allowance::allows(Extent extent, std::string_view saltenv, std::string_view path) const {
  const std::optional<std::string> plain = confined(path);
  if (!plain) return false;
  const std::string environment(saltenv);
  if (is_among_modules(*plain) || allowed_.contains({extent, environment, *plain})) return true;
  for (std::string above = *plain;; above = path::dirname(above)) {
    if (allowed_.contains({Extent::All, environment, above}) || allowed_.contains({Extent::All, "", above}))
      return true;
    if (above.empty()) return false;
  }
}

std::optional<Value> Allowance::answer(const net::Message& request) const {
  const auto is_allowed = [&](Extent extent) { return allows(extent, request.text("saltenv"), request.text("path")); };
  if (request.is("file") && !is_allowed(Extent::File))
    return files_.find(request.text("saltenv"), request.text("path")) ? std::nullopt : std::optional(Value());
  Value answer = fleet::answer_file_request(files_, request);
  if (request.is("list") && !is_allowed(Extent::Names) &&
      std::ranges::any_of(answer.as_dict(), [](const Dict::Entry& part) { return part.value.truthy(); }))
    return std::nullopt;
  if (request.is("versions")) {
    // No cached copy has this version, so the target will ask for the file itself.
    const List& names = request.list("files");
    for (size_t i = 0; i < names.size(); ++i) {
      Value& version = answer.as_list().at(i);
      if (!version.is_none() && !allows(Extent::File, str(names[i].as_list()[0]), str(names[i].as_list()[1])))
        version = false;
    }
  }
  return answer;
}

}  // namespace brine::ssh
