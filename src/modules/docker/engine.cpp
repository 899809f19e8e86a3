#include "modules/docker/engine.h"

#include "base/regex.h"
#include "base/time.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "host/atomic_file.h"
#include "host/path.h"
#include "host/temporary_folder.h"
#include "host/url.h"
#include "modules/arguments.h"
#include "modules/file/fetch.h"
#include "modules/tool.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine::docker {
namespace {

Value decoded(const std::string& body) { return trim(body).empty() ? Value() : json::load(body); }

void require_success(const http::Response& response) {
  constexpr int kAlreadySo = 304;
  if (response.status < 300 || response.status == kAlreadySo) return;
  const Value message =
      response.body.starts_with('{') ? field(json::load(response.body), "message") : trim(response.body);
  fail(Fault::Command, "Error {}: {}", response.status, message);
}

std::string readable_size(double bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  std::string_view units = "KMGTP";
  while ((bytes /= 1024) >= 1024 && units.size() > 1) units.remove_prefix(1);
  return fmt::format("{:.1f} {}iB", bytes, units[0]);
}

// The program, or nothing.
std::string compressor_for(const Args& args) {
  const std::string wanted = args.optional_text("compression").value_or(path::extension(args.text("path")));
  for (const auto& [program, names] :
       {std::pair("gzip", R"(\.?t?gz|gzip)"), {"bzip2", R"(\.?t?bz2|bzip2)"}, {"xz", R"(\.?t?xz|lzma)"}}) {
    if (Regex(names).full_match(wanted)) return program;
  }
  if (args.flag("compression")) Args::reject("compression", fmt::format("Invalid compression type '{}'", wanted));
  return "";
}

}  // namespace

http::Request Engine::prepare(const char* method, const std::string& path, const Dict& query, const Value& body) const {
  const Value configured = context_.call("config.option", {"docker.url"});
  const char* const variable = std::getenv("DOCKER_HOST");
  const std::string address = configured.truthy() ? str(configured)
                              : variable          ? variable
                                                  : "unix:///var/run/docker.sock";
  const auto [scheme, place, found] = partition(address, "://");
  const bool is_socket = scheme.ends_with("unix");
  std::string url = is_socket ? "http://docker" : scheme == "tcp" ? fmt::format("http://{}", place) : address;
  if (const Value version = context_.call("config.option", {"docker.version"}); version.truthy() && version != "auto") {
    url += fmt::format("/v{}", version);
  }
  url += path;
  char separator = '?';
  for (const auto& [name, value] : query) {
    if (value.is_none()) continue;
    url += fmt::format("{}{}={}", std::exchange(separator, '&'), name,
                       percent_encode(value.is_str() ? str(value) : json::dump(value)));
  }
  http::Request request(url, context_.opts.as_dict());
  request.method = method;
  request.proxy.reset();
  if (is_socket) request.unix_socket = fmt::format("/{}", trim_left(place, "/"));
  if (!body.is_none()) {
    request.headers.emplace_back("Content-Type", "application/json");
    request.body = json::dump(body);
  }
  return request;
}

http::Response Engine::exchange(const http::Request& request) const {
  if (request.method != "GET") ++context_.changes_made();
  http::Response response = http::send(request);
  if (response.status == 0) {
    fail(Fault::Os, "Cannot reach Docker at {}: {}",
         request.unix_socket.value_or(std::string(Url::parse(request.url).host_and_port)), response.error);
  }
  return response;
}

std::string Engine::send(const http::Request& request) const {
  http::Response response = exchange(request);
  require_success(response);
  return std::move(response.body);
}

Value Engine::get(const std::string& path, const Dict& query) const {
  return decoded(send(prepare("GET", path, query)));
}

Value Engine::post(const std::string& path, const Dict& query, const Value& body) const {
  const std::string answer = send(prepare("POST", path, query, body));
  return answer.starts_with('{') ? json::load(answer) : Value();
}

Value Engine::remove(const std::string& path, const Dict& query) const {
  return decoded(send(prepare("DELETE", path, query)));
}

Value Engine::find(const std::string& path) const {
  const http::Response response = exchange(prepare("GET", path));
  if (response.status == 404) return {};
  require_success(response);
  return decoded(response.body);
}

List Engine::follow(const http::Request& request) const {
  const std::string lines = send(request);
  List events;
  for (const std::string_view line : split_lines(lines)) {
    if (trim(line).empty()) continue;
    events.push_back(json::load(line));
    for (const std::string_view key : {"errorDetail:message", "error"}) {
      if (const Value error = field(events.back(), key); error.truthy()) fail(Fault::Command, "{}", trim(str(error)));
    }
  }
  return events;
}

Dict Engine::download(const std::string& path, const Args& args) const {
  const Stopwatch stopwatch;
  const std::string file = args.text("path"), compressor = compressor_for(args);
  if (!path::is_absolute(file)) Args::reject("path", fmt::format("Path '{}' is not absolute", file));
  if (host::exists(file) && !args.flag("overwrite")) fail_for("path", file + " already exists");
  if (args.flag("makedirs")) host::make_directories(path::dirname(file));
  const host::TemporaryFolder folder;
  const std::string plain = path::join(folder.path(), "tar");
  host::AtomicFile target(compressor.empty() ? file : plain, {.mode = 0600});
  http::Request request = prepare("GET", path);
  request.sink = [&](std::string_view bytes) { target.write(bytes); };
  send(request);
  target.commit();
  if (!compressor.empty()) {
    if (const host::Finished done = ask_tool({{compressor, plain}}); done.status != 0)
      fail(Fault::Command, "{}", done.err);
    host::copy_file(host::glob(plain + ".*").at(0), file, {.mode = 0600});
  }
  Dict result = {{"Time_Elapsed", stopwatch.seconds()}, {"Path", file}, {"Size", host::stat_of(file).value().st_size}};
  add_readable_fields(result);
  if (args.flag("push")) result.set("Push", context_.call("cp.push", {file}));
  return result;
}

std::string route(std::string_view collection, const Value& name, std::string_view action) {
  const std::string text = str(name);
  // Only an image's name has slashes, and none may lead to another part of the API.
  if (name.is_none() || Regex(R"((^|/)\.{0,2}(/|$))").search(trim_left(text, "/"))) {
    fail(Fault::Invocation, "{} is not a name in Docker", repr(name));
  }
  return fmt::format("/{}/{}{}{}", collection,
                     percent_encode(trim_left(text, "/"), collection == "images" ? "/:@" : ""),
                     action.empty() ? "" : "/", action);
}

Value field(const Value& data, std::string_view path) {
  return data.is_dict() ? traverse(data, path).value_or(Value()) : Value();
}

std::string_view state_of(const Value& container) {
  return field(container, "State:Paused").truthy()    ? "paused"
         : field(container, "State:Running").truthy() ? "running"
                                                      : "stopped";
}

std::string short_id(const Value& id) { return replace_all(str(id), "sha256:", "").substr(0, 12); }

std::string encode_filters(const Value& filters) {
  Dict lists;
  for (const auto& [name, values] : entries(filters)) {
    lists.set(name, values.is_bool() ? List{ascii_lower(str(values))} : Value::list_of(to_strings(values)));
  }
  return json::dump(lists);
}

std::string fetched(Context& context, const Args& args, std::string_view parameter, std::string_view saltenv) {
  std::optional<std::string> file = file::fetch(context, args.text(parameter), saltenv);
  if (!file) fail_for(parameter, fmt::format("Source file {} does not exist", args[parameter]));
  return std::move(*file);
}

void add_readable_fields(Dict& entry) {
  if (const Value created = entry.get("Created"); created.is_int()) {
    entry.erase("Created");
    entry.update({{"Time_Created_Epoch", created},
                  {"Time_Created_Local", format_time(Clock::from_time_t(created.as_int()), "%Y-%m-%d %H:%M:%S %Z")}});
  }
  for (const std::string key : {"Size", "VirtualSize"}) {
    if (entry.get(key).is_int()) entry.set(key + "_Human", readable_size(entry.at(key).as_float()));
  }
}

// Each frame has eight bytes before it: the stream, three zeros and its length. From a terminal there are no frames.
Output::Output(std::string_view frames) {
  constexpr size_t kHead = 8;
  while (frames.size() >= kHead && frames.substr(1, 3) == std::string_view("\0\0\0", 3)) {
    size_t size = 0;
    for (const unsigned char byte : frames.substr(4, 4)) size = size << 8 | byte;
    const std::string_view text = frames.substr(kHead, size);
    (frames[0] == 2 ? err : out) += text;
    both += text;
    frames.remove_prefix(kHead + text.size());
  }
  out = utf8::replace_invalid(out.append(frames));
  err = utf8::replace_invalid(err);
  both = utf8::replace_invalid(both.append(frames));
}

}  // namespace brine::docker
