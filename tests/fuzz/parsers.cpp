// libFuzzer's entry to each parser that is Brine's own. BRINE_PARSER says which. tools/fuzz runs them all.
#include <algorithm>
#include <cstdlib>

#include "base/log_control.h"
#include "base/regex.h"
#include "base/shell.h"
#include "codec/json.h"
#include "codec/yaml.h"
#include "config/options.h"
#include "fleet/job_format.h"
#include "func/registry.h"
#include "jinja/jinja.h"
#include "net/message.h"
#include "stock/fields.h"
#include "stock/zmtp.h"
#include "target/match.h"

namespace brine {
namespace {

Value sample_data() {
  return yaml::load("{os: Debian, n: 3, roles: [web, db], ip: {eth0: [10.0.0.1]}, ipv4: [10.0.0.1]}");
}

// Every path is a template of its own name.
class Echoes : public FileServer {
 public:
  Strings environments() override { return {"base"}; }
  std::optional<std::string> find(std::string_view, std::string_view) override { return std::nullopt; }
  SourceRef read(std::string_view, std::string_view path) override {
    return make_source(std::string(path), std::string(path), std::string(path));
  }
  Listing list(std::string_view, std::string_view) override { return {}; }
};

class NoRenderers : public Renderer {
 public:
  std::string render_text(Context&, std::string_view, SourceRef, Dict, std::string_view) override { return ""; }
  Value render_data(Context&, std::string_view, SourceRef, Dict, std::string_view) override { return {}; }
};

void fuzz_jinja(std::string_view text) {
  // These filters would look at the machine or the network.
  for (const std::string_view filter : {"http_query", "_check", "list_files", "_file", "file_hashsum"}) {
    if (contains(text, filter)) return;
  }
  static const Registry registry;
  static const Value options = default_options();
  NoRenderers renderers;
  Memo memo;
  Context context{registry, renderers, memo, std::make_shared<Echoes>(), options, sample_data(), sample_data()};
  const Dict variables{{"grains", context.grains}, {"pillar", context.pillar}};
  yaml::load(jinja::render(context, {make_source("fuzz.sls", std::string(text)), variables, "base"}));
}

void fuzz_yaml(std::string_view text) {
  const auto mappings = static_cast<yaml::Mappings>(text.size() % 4);
  const Value data = yaml::load(Rendered::verbatim(make_source("fuzz.sls", std::string(text))), mappings);
  yaml::dump(data);
  json::dump(data);
}

// The first line is the type.
void fuzz_target(std::string_view text) {
  const Partition parts = partition(text, "\n");
  const target::Minion minion{"web1.example.test", sample_data(), sample_data(),
                              yaml::load("{a: N@b or web*, b: [x, y]}")};
  target::matches(minion, parts.before, parts.after);
}

// A pattern, a replacement and a subject, on a line each.
void fuzz_regex(std::string_view text) {
  const Views lines = split(text, "\n", 2);
  if (lines.size() == 3) Regex(lines[0], text.size() % 2 ? Regex::kVerbose : 0).substitute(lines[2], lines[1]);
}

void fuzz_arguments(std::string_view text) {
  fleet::parse_arguments(Value::list_of(split(text, "\n")).as_list());
  shell::split(text);
}

void fuzz_message(std::string_view bytes) {
  while (const std::optional<net::Message> message = net::decode(bytes)) net::unpack(message->body);
}

// The first byte is the role.
void fuzz_zmtp(std::string_view bytes) {
  if (bytes.empty()) return;
  stock::Zmtp zmtp(static_cast<stock::Zmtp::Role>(bytes[0] & 3));
  bytes.remove_prefix(1);
  std::string replies;
  while (const std::optional<net::Message> message = zmtp.decode(bytes, replies, 1 << 20)) {
    if (message->body.empty()) continue;
    const stock::Fields fields(message->body);
    for (const auto& [name, packed] : fields.entries()) {
      stock::bytes_in(packed);
      fields.get(name);
    }
  }
}

using Parser = std::pair<std::string_view, void (*)(std::string_view)>;
constexpr Parser kParsers[] = {{"jinja", fuzz_jinja}, {"yaml", fuzz_yaml},           {"target", fuzz_target},
                               {"regex", fuzz_regex}, {"arguments", fuzz_arguments}, {"message", fuzz_message},
                               {"zmtp", fuzz_zmtp}};

}  // namespace
}  // namespace brine

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace brine;
  static const char* const name = std::getenv("BRINE_PARSER");
  static const Parser* const parser = std::ranges::find(kParsers, name ? name : "", &Parser::first);
  if (parser == std::end(kParsers)) std::abort();
  const log::Diversion quiet([](log::Level, std::string_view) { return true; });
  try {
    parser->second({data, size});
  } catch (const Error& error) {
    error.describe();  // Refusing is fine. Finding the place must be too.
  }
  return 0;
}
