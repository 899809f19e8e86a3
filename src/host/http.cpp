#include "host/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <cstdio>
#include <exception>

#include "base/error.h"
#include "base/version.h"
#include "host/files.h"
#include "host/library.h"
#include "host/url.h"
#include "value/order.h"

namespace brine::http {
namespace {

constexpr long kMostRedirects = 10;
// A body that is kept in memory. One that goes to a sink is bounded by `http_max_body` alone.
constexpr int64_t kMostBytesHeld = int64_t{1} << 30;

struct Curl {
  host::Library library{"libcurl.so.4"};
  BRINE_LOADED(library, curl_easy_init);
  BRINE_LOADED(library, curl_easy_cleanup);
  BRINE_LOADED(library, curl_easy_setopt);
  BRINE_LOADED(library, curl_easy_perform);
  BRINE_LOADED(library, curl_easy_strerror);
  BRINE_LOADED(library, curl_slist_append);
  BRINE_LOADED(library, curl_slist_free_all);
};

class Transfer {
 public:
  explicit Transfer(const Request& request)
      : request_(request),
        handle_(curl_.curl_easy_init(), curl_.curl_easy_cleanup),
        header_list_(nullptr, curl_.curl_slist_free_all) {}

  Response run() {
    set_route();
    set_message();
    set(CURLOPT_ERRORBUFFER, &detail_[0]);
    set(CURLOPT_HEADERFUNCTION, &relay<&Transfer::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &relay<&Transfer::take_body>);
    set(CURLOPT_WRITEDATA, this);
    const CURLcode code = curl_.curl_easy_perform(handle_.get());
    if (failure_) std::rethrow_exception(failure_);
    if (code != CURLE_OK) {
      response_.status = 0;
      // Python's name for it, which people search for.
      if (code == CURLE_PEER_FAILED_VERIFICATION) response_.error = "[SSL: CERTIFICATE_VERIFY_FAILED] ";
      response_.error += redact_url(detail_[0] ? detail_ : curl_.curl_easy_strerror(code));
    } else if (response_.status >= 300) {
      response_.error = fmt::format("HTTP {}: {}", response_.status, reason_);
    }
    return std::move(response_);
  }

 private:
  template <typename T>
  void set(CURLoption option, T value) {
    const CURLcode code = curl_.curl_easy_setopt(handle_.get(), option, value);
    if (code != CURLE_OK) fail(Fault::Command, "libcurl: {}", curl_.curl_easy_strerror(code));
  }
  void set_text(CURLoption option, const std::optional<std::string>& text) {
    if (text) set(option, text->c_str());
  }

  void set_route() {
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, request_.mail ? "smtp" : "http,https,ftp");
    set(CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, kMostRedirects);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(request_.connect_timeout * 1000));
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(request_.timeout * 1000));
    // As in Salt, the options decide on a proxy, and the environment has no say.
    set(CURLOPT_PROXY, request_.proxy.value_or("").c_str());
    set(CURLOPT_NOPROXY, "");
    set_text(CURLOPT_UNIX_SOCKET_PATH, request_.unix_socket);
    set_text(CURLOPT_PROXYUSERNAME, request_.proxy_username);
    set_text(CURLOPT_PROXYPASSWORD, request_.proxy_password);
    set(CURLOPT_SSL_VERIFYPEER, request_.verify_tls ? 1L : 0L);
    set(CURLOPT_SSL_VERIFYHOST, request_.verify_tls ? 2L : 0L);
    set_text(CURLOPT_CAINFO, request_.ca_bundle);
    if (request_.ca_bundle) set(CURLOPT_CAPATH, nullptr);
    set_text(CURLOPT_SSLCERT, request_.client_certificate);
    set_text(CURLOPT_SSLKEY, request_.client_key);
  }

  void set_message() {
    set(CURLOPT_USERAGENT, fmt::format("Salt/{} Brine/{}", kSaltVersion, brine_version()).c_str());
    set_text(CURLOPT_USERNAME, request_.username);
    set_text(CURLOPT_PASSWORD, request_.password);
    if (request_.awaits_challenge) set(CURLOPT_HTTPAUTH, CURLAUTH_BASIC | CURLAUTH_DIGEST);
    set_text(CURLOPT_COOKIEFILE, request_.cookie_file);
    set_text(CURLOPT_COOKIEJAR, request_.cookie_file);
    if (request_.mail) return set_mail(*request_.mail);
    if (request_.body_file) {
      set_body_file(*request_.body_file);
    } else if (request_.body || request_.method == "POST") {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body ? request_.body->size() : 0));
      set(CURLOPT_POSTFIELDS, request_.body ? request_.body->c_str() : "");
    }
    if (request_.method == "HEAD") {
      set(CURLOPT_NOBODY, 1L);
    } else if (request_.method != "POST" && (request_.body || request_.method != "GET")) {
      set(CURLOPT_CUSTOMREQUEST, one_line(request_.method).c_str());
    }
    for (const auto& [name, value] : request_.headers) {
      // "Name;" is libcurl's spelling of an empty header.
      const std::string line = value.empty() ? name + ";" : name + ": " + value;
      header_list_.reset(curl_.curl_slist_append(header_list_.release(), one_line(line).c_str()));
    }
    set(CURLOPT_HTTPHEADER, header_list_.get());
  }

  void set_body_file(const std::string& path) {
    body_file_.reset(std::fopen(host::c_path(path), "rbe"));
    if (!body_file_) fail_errno(path);
    set(CURLOPT_POST, 1L);
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(host::stat_of(path).value().st_size));
    set(CURLOPT_READDATA, body_file_.get());
  }

  void set_mail(const Mail& mail) {
    set(CURLOPT_MAIL_FROM, one_line(mail.sender).c_str());
    for (const std::string& recipient : mail.recipients) {
      header_list_.reset(curl_.curl_slist_append(header_list_.release(), one_line(recipient).c_str()));
    }
    set(CURLOPT_MAIL_RCPT, header_list_.get());
    set(CURLOPT_USE_SSL, static_cast<long>(mail.requires_tls ? CURLUSESSL_ALL : CURLUSESSL_NONE));
    unsent_ = *request_.body;
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_READDATA, &unsent_);
    set(
        CURLOPT_READFUNCTION, +[](char* buffer, size_t /*one*/, size_t room, void* text) {
          auto& unsent = *static_cast<std::string_view*>(text);
          const size_t size = unsent.copy(buffer, room);
          unsent.remove_prefix(size);
          return size;
        });
  }

  static std::string one_line(std::string text) {
    if (text.find_first_of("\r\n") != std::string::npos) fail(Fault::Value, "An HTTP header cannot hold a line break");
    return text;
  }

  // An exception must not unwind through libcurl, so it waits here until the transfer has stopped.
  template <void (Transfer::*kTake)(std::string_view)>
  static size_t relay(char* data, size_t /*one*/, size_t size, void* self) {
    auto* const transfer = static_cast<Transfer*>(self);
    try {
      (transfer->*kTake)({data, size});
      return size;
    } catch (...) {
      transfer->failure_ = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }

  void take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      const Partition status = partition(partition(trim(line), " ").after, " ");
      response_ = {.status = static_cast<int>(parse_int(status.before).value_or(0))};
      reason_ = status.after;
    } else if (const Partition field = partition(line, ":"); field.found) {
      response_.headers.emplace_back(field.before, trim(field.after));
    }
  }

  void take_body(std::string_view bytes) {
    const bool streamed = request_.sink && response_.status < 300;
    const int64_t limit = streamed ? request_.most_bytes : std::min(request_.most_bytes, kMostBytesHeld);
    received_ += static_cast<int64_t>(bytes.size());
    if (received_ > limit) fail(Fault::Command, "{} is larger than {} bytes", redact_url(request_.url), limit);
    if (streamed) {
      request_.sink(bytes);
    } else {
      response_.body += bytes;
    }
  }

  const Curl curl_;
  std::string_view unsent_;
  std::unique_ptr<FILE, int (*)(FILE*)> body_file_{nullptr, std::fclose};
  const Request& request_;
  char detail_[CURL_ERROR_SIZE] = {};
  std::unique_ptr<CURL, void (*)(CURL*)> handle_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> header_list_;
  Response response_;
  std::string reason_;
  int64_t received_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

Request::Request(std::string address, const Dict& opts) : url(std::move(address)) {
  const auto text = [&](std::string_view name) -> std::optional<std::string> {
    const Value value = opts.get(name);
    return value.truthy() ? std::optional(str(value)) : std::nullopt;
  };
  const Url parts = Url::parse(url);
  const Strings direct = to_strings(opts.get("no_proxy"));
  const bool is_direct = parts.scheme == "ftp" || std::count(direct.begin(), direct.end(), parts.host()) > 0;
  if (text("proxy_host") && text("proxy_port") && !is_direct) {
    proxy = fmt::format("http://{}:{}", *text("proxy_host"), *text("proxy_port"));
    proxy_username = text("proxy_username");
    proxy_password = text("proxy_password");
  }
  verify_tls = !opts.get("verify_ssl").is_false();
  ca_bundle = text("ca_bundle");
  const Strings certificate = to_strings(opts.get("cert"));
  if (!certificate.empty()) client_certificate = certificate[0];
  if (certificate.size() > 1) client_key = certificate[1];
  connect_timeout = opts.get("http_connect_timeout", connect_timeout).as_float();
  timeout = opts.get("http_request_timeout", timeout).as_float();
  most_bytes = opts.get("http_max_body", most_bytes).as_int();
}

std::optional<std::string> Response::header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (ascii_lower(key) == ascii_lower(name)) return value;
  }
  return std::nullopt;
}

Response send(const Request& request) { return Transfer(request).run(); }

}  // namespace brine::http
