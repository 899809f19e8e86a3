// The http execution module.
#include "host/http.h"

#include "base/utf8.h"
#include "codec/json.h"
#include "codec/yaml.h"
#include "func/registry.h"
#include "host/files.h"
#include "host/url.h"
#include "value/order.h"

namespace brine {
namespace {

std::string form_encode(const Dict& fields) {
  Strings pairs;
  for (const auto& [name, value] : fields)
    pairs.push_back(percent_encode(str(name)) + "=" + percent_encode(str(value)));
  return replace_all(join(pairs, "&"), "%20", "+");
}

http::Headers headers_of(const Args& args) {
  Dict named = args.flag("header_dict") ? args["header_dict"].as_dict() : Dict();
  const std::string text = args.flag("header_file") ? host::read_file(args.text("header_file"))
                                                    : join(to_strings(args["header_list"]), "\n");
  for (const std::string_view line : split_lines(text)) {
    if (const Partition header = partition(line, ":"); header.found) named.set(trim(header.before), trim(header.after));
  }
  if (args.flag("agent")) named.set("User-Agent", args["agent"]);
  http::Headers headers;
  for (const auto& [name, value] : named) headers.emplace_back(str(name), str(value));
  return headers;
}

http::Request request_for(const Context& context, const Args& args) {
  std::string url = args.text("url");
  if (args.flag("params")) url += (contains(url, "?") ? "&" : "?") + form_encode(args["params"].as_dict());
  Dict opts = context.opts.as_dict();
  if (args.flag("opts")) opts.update(args["opts"].as_dict());
  http::Request request(url, opts);
  request.method = args.text("method");
  request.headers = headers_of(args);
  request.body = args.flag("data_file")   ? host::read_file(args.text("data_file"))
                 : args["data"].is_dict() ? form_encode(args["data"].as_dict())
                                          : args.optional_text("data");
  request.username = args.optional_text("username");
  request.password = args.optional_text("password");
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
  if (args["test"].is_true()) return Dict();
  const http::Response response = http::send(request_for(context, args));
  const bool is_text = args.flag("decode_body") && utf8::is_valid(response.body);
  const Value body = is_text ? Value(response.body) : Value::bytes(response.body);
  if (response.status == 0 && args.flag("status")) return Dict{{"status", 0}, {"error", response.error}};
  if (response.status == 0) return Dict{{"error", response.error}};
  if (!response.error.empty() && (args.flag("raise_error") || response.status < 400)) {
    return Dict{{"status", response.status}, {"error", response.error}, {"body", body}};
  }
  Dict result = {{"body", body}};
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
  return result;
}

constexpr FunctionDef kFunctions[] = {
    {"http.query",
     "Send a request. Returns `body`, or `error` if it fails.",
     {{"url", "Where to."},
      {"method='GET'", "The HTTP method."},
      {"params=None", "A dict to add as the query string."},
      {"data=None", "The body: text, or a dict to send as a form."},
      {"data_file=None", "A file that holds the body."},
      {"header_dict=None", "Headers, by name."},
      {"header_list=None", "Headers, each as `Name: value`."},
      {"header_file=None", "A file of such lines."},
      {"username=None", "For basic authentication."},
      {"password=None", "For basic authentication."},
      {"decode=False", "Also return the parsed body, as `dict`."},
      {"decode_type='auto'", "json, yaml or plain. By default, as the response says."},
      {"decode_body=True", "Return the body as text if it is UTF-8."},
      {"status=False", "Also return `status`."},
      {"headers=False", "Also return `headers`."},
      {"text=False", "Also return the body as `text`."},
      {"test=False", "Send nothing, and return an empty dict."},
      {"raise_error=True", "Treat a status of 400 or more as a failure."},
      {"verify_ssl=None", "Whether to check the server's certificate. By default, as the option says."},
      {"ca_bundle=None", "The authorities to trust."},
      {"cert=None", "A client certificate, or a list of one and its key."},
      {"agent=None", "The User-Agent header."},
      {"text_out=None", "A file to write the body to."},
      {"decode_out=None", "The same as `text_out`."},
      {"opts=None", "Minion options to use for this request, such as a proxy."},
      {"backend=None", "Brine always uses libcurl.", Support::NoEffect},
      {"hide_fields=None", "Requests are never logged.", Support::NoEffect}},
     query}};

}  // namespace

void add_http_functions(Registry& registry) { registry.add(kFunctions); }

}  // namespace brine
