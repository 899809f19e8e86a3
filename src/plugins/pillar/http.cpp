// Pillar from a web server.
#include "host/http.h"

#include "base/regex.h"
#include "codec/json.h"
#include "codec/yaml.h"
#include "func/registry.h"
#include "host/url.h"
#include "plugins/pillar/parameters.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

std::string address_for(Context& context, const Args& args) {
  std::string url = replace_all(args.text("url"), "%s", percent_encode(args.text("minion_id")));
  const Regex placeholder("<(.*?)>");
  while (const std::optional<Regex::Match> found = args.flag("with_grains") ? placeholder.search(url) : std::nullopt) {
    const Value grain = traverse(context.grains, found->group(1));
    if (!grain.truthy()) fail(Fault::Command, "the minion has no grain '{}' for the URL", found->group(1));
    url.replace(found->begin, found->end - found->begin, percent_encode(str(grain)));
  }
  return url;
}

Rendered download(Context& context, const Args& args) {
  http::Request request(address_for(context, args), context.opts.as_dict());
  for (const auto& [name, value] : args.flag("header_dict") ? args["header_dict"].as_dict() : Dict()) {
    request.headers.emplace_back(str(name), str(value));
  }
  const Strings pair = to_strings(args["auth"]);
  request.username = pair.size() == 2 ? pair[0] : args.optional_text("username");
  request.password = pair.size() == 2 ? pair[1] : args.optional_text("password");
  http::Response response = http::send(request);
  if (!response.error.empty()) fail(Fault::Command, "{}: {}", redact_url(request.url), response.error);
  return Rendered::verbatim(make_source(redact_url(request.url), std::move(response.body)));
}

Value in_namespace(const Args& args, const Value& data) {
  return args.flag("namespace") ? Dict{{args["namespace"], data}} : data;
}

constexpr Param kParams[] = {kMinionId,
                             kPillarSoFar,
                             {"url", "%s in it stands for the minion id."},
                             {"with_grains=False", "<name> in the URL stands for that grain."},
                             {"header_dict=None", "Headers, by name."},
                             {"auth=None", "A user name and a password."},
                             {"username=None", "For basic authentication."},
                             {"password=None", "Likewise."},
                             {"namespace=None", "The key to put the data under."}};

constexpr FunctionDef kPillars[] = {
    {"http_json.ext_pillar",
     "The JSON at a URL.",
     {},
     [](Context& context, const Args& args) { return in_namespace(args, json::load(download(context, args))); },
     kParams},
    {"http_yaml.ext_pillar",
     "The YAML at a URL.",
     {},
     [](Context& context, const Args& args) { return in_namespace(args, yaml::load(download(context, args))); },
     kParams},
};

}  // namespace

void add_http_sources(Registry& registry) { registry.add(kPillars, Plugin::Pillar); }

}  // namespace brine
