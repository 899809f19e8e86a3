#include "modules/file/fetch.h"

#include <climits>
#include <set>

#include "base/digest.h"
#include "base/error.h"
#include "host/atomic_file.h"
#include "host/http.h"
#include "host/path.h"
#include "host/url.h"

namespace brine::file {
namespace {

constexpr std::pair<std::string_view, size_t> kHashLengths[] = {{"md5", 32},    {"sha1", 40},   {"sha224", 56},
                                                                {"sha256", 64}, {"sha384", 96}, {"sha512", 128}};
constexpr std::string_view kEtagSuffix = ".etag";

struct DownloadsOfThisJob {
  std::set<std::string, std::less<>> urls;
};

http::Request request_for(const Context& context, std::string_view url, bool verify_ssl) {
  http::Request request(std::string(url), context.opts.as_dict());
  request.verify_tls = request.verify_tls && verify_ssl;
  return request;
}

void download(const Context& context, std::string_view url, const std::string& path, const FetchOptions& options) {
  const std::string etag_path = path + std::string(kEtagSuffix);
  http::Request request = request_for(context, url, options.verify_ssl);
  const auto etag = options.use_etag && host::is_file(path) ? host::try_read_file(etag_path) : std::nullopt;
  if (etag) request.headers.emplace_back("If-None-Match", trim(*etag));

  host::make_directories(path::dirname(path));
  // The state may be about to give its own copy a strict mode.
  host::AtomicFile file(path, {.mode = 0600});
  request.sink = [&](std::string_view bytes) { file.write(bytes); };
  const http::Response response = http::send(request);
  if (etag && response.status == 304) return;
  if (!response.error.empty()) fail(Fault::Command, "Error: {} reading {}", response.error, redact_url(url));
  host::remove_all(etag_path);
  file.commit();
  const auto new_etag = response.header("ETag");
  if (options.use_etag && new_etag) host::write_file(etag_path, *new_etag);
}

std::optional<std::string> find_local(std::string_view source) {
  const Url url = Url::parse(source);
  if (!url.scheme.empty() && url.scheme != "file") {
    fail(Fault::Unsupported, "Brine does not support {}:// sources", url.scheme);
  }
  const std::string path(url.scheme.empty() ? source : partition(source, "://").after);
  return host::exists(path) ? std::optional(path) : std::nullopt;
}

}  // namespace

std::optional<Checksum> Checksum::from_hex(std::string_view text) {
  if (!trim(text, "0123456789abcdefABCDEF").empty()) return std::nullopt;
  for (const auto& [name, length] : kHashLengths) {
    if (text.size() == length) return Checksum{std::string(name), ascii_lower(text)};
  }
  return std::nullopt;
}

std::string Checksum::supported() {
  Strings items;
  for (const auto& [name, length] : kHashLengths) items.push_back(fmt::format("{} ({})", name, length));
  return join(items, ", ");
}

bool Checksum::matches(const std::string& path) const {
  return host::is_file(path) && host::file_digest(path, algorithm) == hex;
}

bool is_remote(std::string_view source) {
  const std::string scheme = Url::parse(source).scheme;
  return scheme == "http" || scheme == "https" || scheme == "ftp";
}

std::optional<std::string> fetch(Context& context, std::string_view source, std::string_view saltenv,
                                 const FetchOptions& options) {
  if (const auto url = SaltUrl::parse(source, saltenv)) return context.files->find(url->saltenv, url->path);
  if (!is_remote(source)) return find_local(source);

  std::string path = download_path(context, source, saltenv);
  auto& fetched = context.memo.get<DownloadsOfThisJob>().urls;
  if (options.expected ? options.expected->matches(path) : fetched.contains(source) && host::is_file(path)) return path;
  download(context, source, path, options);
  fetched.emplace(source);
  return path;
}

std::string download_path(const Context& context, std::string_view url, std::string_view saltenv) {
  const Url parts = Url::parse(url);
  std::string name(trim(parts.path, "/"));
  if (!parts.query.empty()) name.append("-").append(parts.query);
  // A name that is too long for a file, or that would climb out of the cache, goes by its hash.
  if (name.empty() || name.size() + kEtagSuffix.size() > NAME_MAX || contains("/" + name + "/", "/../")) {
    name = hex_digest("sha256", name);
  }
  const std::string server = replace_all(parts.host_and_port, ":", "");
  if (trim(server, ".").empty()) fail(Fault::Command, "'{}' names no server", redact_url(url));
  return fmt::format("{}/extrn_files/{}/{}/{}", context.option("cachedir"), saltenv, server, name);
}

void drop_download(const Context& context, const std::string& path) {
  const std::string downloads = path::normalize(fmt::format("{}/extrn_files", context.option("cachedir")));
  if (path::is_within(path::normalize(path), downloads)) ::unlink(path.c_str());
}

bool source_exists(Context& context, std::string_view source, std::string_view saltenv, bool verify_ssl) {
  if (!is_remote(source)) return fetch(context, source, saltenv).has_value();
  http::Request request = request_for(context, source, verify_ssl);
  request.method = "HEAD";
  return http::send(request).error.empty();
}

}  // namespace brine::file
