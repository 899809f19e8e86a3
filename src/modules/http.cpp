// The http execution module.
#include "modules/http.h"

#include "base/digest.h"
#include "base/log.h"
#include "base/time.h"
#include "base/utf8.h"
#include "codec/json.h"
#include "codec/yaml.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/http.h"
#include "host/path.h"
#include "host/url.h"
#include "modules/arguments.h"
#include "value/order.h"

namespace brine {
namespace {

std::string form_encode(const Dict& fields) {
  Strings pairs;
  for (const auto& [name, value] : fields)
    pairs.push_back(percent_encode(str(name)) + "=" + percent_encode(str(value)));
  return replace_all(join(pairs, "&"), "%20", "+");
}

// The file that the argument PART_file names, rendered if PART_render says so.
Value part_from_file(Context& context, const Args& args, const std::string& part) {
  const std::string file = args.text(part + "_file"), text = host::read_file(file);
  if (!args.flag(part + "_render")) return text;
  const std::string pipe = args.optional_text(part + "_renderer").value_or(str(context.option("renderer")));
  const Dict variables = args.flag("template_dict") ? args["template_dict"].as_dict() : Dict();
  return context.renderer.render_data(context, pipe, make_source(file, text), variables, context.saltenv());
}

http::Headers headers_of(Context& context, const Args& args) {
  Dict named = args.flag("header_dict") ? args["header_dict"].as_dict() : Dict();
  const Value more = args.flag("header_file") ? part_from_file(context, args, "header") : args["header_list"];
  if (more.is_dict()) named.update(more.as_dict());
  const std::string text = more.is_dict() ? "" : join(to_strings(more), "\n");
  for (const std::string_view line : split_lines(text)) {
    if (const Partition header = partition(line, ":"); header.found) named.set(trim(header.before), trim(header.after));
  }
  if (args.flag("agent")) named.set("User-Agent", args["agent"]);
  http::Headers headers;
  for (const auto& [name, value] : named) headers.emplace_back(str(name), str(value));
  return headers;
}

void wrap_in_form(http::Request& request, const Args& args) {
  const auto quoted = [&](std::string_view parameter) { return percent_encode(args.text(parameter), " "); };
  const std::string boundary = hex_encode(random_bytes(16));
  const std::string file =
      args.flag("formdata_filename") ? fmt::format("; filename=\"{}\"", quoted("formdata_filename")) : "";
  request.headers.emplace_back("Content-Type", "multipart/form-data; boundary=" + boundary);
  request.body = fmt::format("--{0}\r\nContent-Disposition: form-data; name=\"{1}\"{2}\r\n\r\n{3}\r\n--{0}--\r\n",
                             boundary, quoted("formdata_fieldname"), file, request.body.value_or(""));
}

// Made here, so that only its owner can read it.
std::optional<std::string> cookie_file(const Context& context, const Args& args) {
  const bool is_session = args.flag("persist_session");
  if (!is_session && !args.flag("cookies")) return std::nullopt;
  const std::string usual =
      path::join(str(context.option("cachedir")), is_session ? "cookies.session.txt" : "cookies.txt");
  std::string file = args.optional_text(is_session ? "session_cookie_jar" : "cookie_jar").value_or(usual);
  host::make_directories(path::dirname(path::absolute(file)));
  if (!host::exists(file)) host::write_file(file, "", {.mode = 0600});
  return file;
}

http::Request request_for(Context& context, const Args& args) {
  std::string url = args.text(args["test"].is_true() ? "test_url" : "url");
  if (args.flag("params")) url += (contains(url, "?") ? "&" : "?") + form_encode(args["params"].as_dict());
  Dict opts = context.opts.as_dict();
  if (args.flag("opts")) opts.update(args["opts"].as_dict());
  http::Request request(url, opts);
  request.method = args.text("method");
  request.headers = headers_of(context, args);
  const Value data = args.flag("data_file") ? part_from_file(context, args, "data") : args["data"];
  if (data.is_sequence()) Args::reject("data", "'data' must be text or a dict");
  if (!data.is_none())
    request.body = data.is_dict()    ? form_encode(data.as_dict())
                   : data.is_bytes() ? std::string(data.as_str())
                                     : str(data);
  if (args.flag("formdata")) wrap_in_form(request, args);
  const Strings login = to_strings(args["auth"]);
  request.username = login.size() == 2 ? login[0] : args.optional_text("username");
  request.password = login.size() == 2 ? login[1] : args.optional_text("password");
  request.cookie_file = cookie_file(context, args);
  if (!args["verify_ssl"].is_none()) request.verify_tls = args.flag("verify_ssl");
  if (args.flag("ca_bundle")) request.ca_bundle = args.text("ca_bundle");
  const Strings certificate = to_strings(args["cert"]);
  if (!certificate.empty()) request.client_certificate = certificate[0];
  if (certificate.size() > 1) request.client_key = certificate[1];
  return request;
}

std::string format_of(const Args& args, const http::Response& response) {
  if (args["decode_type"] != "auto") return args.text("decode_type");
  const std::string content_type = response.header("content-type").value_or("json");
  for (const char* format : {"xml", "json", "yaml"}) {
    if (contains(content_type, format)) return format;
  }
  return "plain";
}

Value query(Context& context, const Args& args) {
  for (const auto& [name, value] : user_keywords(args.extra())) {
    log::warning("'{}' is not an argument of {}, and has no effect", name, args.function());
  }
  if (args["test"].is_true() && !args.flag("test_url")) return Dict();
  const http::Response response = http::send(request_for(context, args));
  const bool is_text = args.flag("decode_body") && utf8::is_valid(response.body);
  const Value body = is_text ? Value(response.body) : Value::bytes(response.body);
  if (response.status == 0 && args.flag("status")) return Dict{{"status", 0}, {"error", response.error}};
  if (response.status == 0) return Dict{{"error", response.error}};
  if (!response.error.empty() && (args.flag("raise_error") || response.status < 400)) {
    return Dict{{"status", response.status}, {"error", response.error}, {"body", body}};
  }
  Dict result = {{"body", body}};
  if (args["test"].is_true()) result.set("test", true);
  if (args.flag("status")) result.set("status", response.status);
  if (args.flag("headers")) {
    Dict& headers = result.ensure("headers", Dict()).as_dict();
    for (const auto& [name, value] : response.headers) headers.set(name, value);
  }
  const std::string format = args.flag("decode") ? format_of(args, response) : "";
  if (format == "json" || format == "yaml") {
    result.set("dict", format == "json" ? json::load(response.body) : yaml::load(response.body));
  } else if (!format.empty() && format != "plain") {
    fail(Fault::Unsupported, "Brine decodes json, yaml and plain responses, not {}", format);
  }
  if (args.flag("text") || format == "plain") result.set("text", body);
  for (const char* file : {"text_out", "decode_out"}) {
    if (args.flag(file)) host::write_file(args.text(file), response.body);
  }
  if (args.flag("headers_out")) {
    std::string lines;
    for (const auto& [name, value] : response.headers) lines += fmt::format("{}: {}\n", name, value);
    host::write_file(args.text("headers_out"), lines);
  }
  return result;
}

Value wait_for_successful_query(Context& context, const Args& args) {
  Value result;
  keep_trying(args, [&] {
    result = query(context, args);
    return !result.as_dict().contains("error");
  });
  return result;
}

Value update_ca_bundle(Context& context, const Args& args) {
  const auto setting = [&](std::string_view parameter, std::string_view option) {
    const Value value = args.flag(parameter) ? args[parameter] : context.call("config.get", {option});
    if (!value.truthy()) Args::reject(parameter, fmt::format("Give '{}', or set the option {}", parameter, option));
    return str(value);
  };
  const std::string target = setting("target", "ca_bundle");
  const http::Response response = http::send({setting("source", "ca_bundle_url"), context.opts.as_dict()});
  if (!response.error.empty()) fail(Fault::Command, "{}", response.error);
  if (!contains(response.body, "-----BEGIN CERTIFICATE-----"))
    fail(Fault::Command, "The download holds no certificates");
  std::string bundle = response.body;
  for (const std::string& file : to_strings(args["merge_files"])) bundle += "\n" + host::read_file(file);
  host::write_file(target, bundle);
  return {};
}

constexpr Param kUrl{"url", "Where to."};
constexpr Param kOnlyThoseBelow{"**kwargs", "Only those below."};
constexpr Param kTest{"test=False", "Send nothing and return an empty dict, unless there is a `test_url`."};

constexpr FunctionDef kFunctions[] = {
    {"http.query",
     "Send a request. Returns `body`, or `error` if it fails.",
     {kUrl, kOnlyThoseBelow, kTest},
     query,
     kRequestParams},
    {"http.wait_for_successful_query",
     "The same, repeated until there is no error.",
     {kUrl, {"wait_for=300", "Seconds after which to give up."}, kOnlyThoseBelow, kTest},
     wait_for_successful_query,
     kRequestParams},
    {"http.update_ca_bundle",
     "Download the certificates of the authorities to trust.",
     {{"target=None", "The file. By default, the option `ca_bundle`."},
      {"source=None", "The URL. By default, the option `ca_bundle_url`."},
      {"merge_files=None", "Files of certificates to add."}},
     update_ca_bundle},
};

}  // namespace

void keep_trying(const Args& args, const std::function<bool()>& attempt) {
  const auto deadline = std::chrono::steady_clock::now() +
                        std::chrono::duration<double>(args.flag("wait_for") ? args.number("wait_for") : 0);
  for (;; sleep_seconds(args.flag("request_interval") ? args.number("request_interval") : 0.1)) {
    const bool is_last = std::chrono::steady_clock::now() >= deadline;
    try {
      if (attempt() || is_last) return;
    } catch (const Error& error) {
      // A server that is starting may answer with something that cannot be decoded.
      if (is_last || error.fault() != Fault::Render) throw;
    }
  }
}

void add_http_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
