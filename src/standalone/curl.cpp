// As much of libcurl as host/http.cpp uses, on top of the machine's `curl` program. libcurl itself cannot be linked
// statically, and the machine's program knows where that machine keeps its certificates.
#include <curl/curl.h>

#include <algorithm>
#include <cstdarg>
#include <map>

#include "host/path.h"
#include "host/process.h"
#include "host/temporary_folder.h"
#include "standalone/standalone.h"

namespace brine::standalone {
namespace {

// Options whose text is the value of one of the program's.
constexpr std::pair<CURLoption, std::string_view> kTextOptions[] = {{CURLOPT_URL, "url"},
                                                                    {CURLOPT_PROXY, "proxy"},
                                                                    {CURLOPT_NOPROXY, "noproxy"},
                                                                    {CURLOPT_CAINFO, "cacert"},
                                                                    {CURLOPT_SSLCERT, "cert"},
                                                                    {CURLOPT_SSLKEY, "key"},
                                                                    {CURLOPT_USERAGENT, "user-agent"},
                                                                    {CURLOPT_COOKIEFILE, "cookie"},
                                                                    {CURLOPT_COOKIEJAR, "cookie-jar"},
                                                                    {CURLOPT_CUSTOMREQUEST, "request"},
                                                                    {CURLOPT_UNIX_SOCKET_PATH, "unix-socket"}};

class Transfer {
 public:
  CURLcode set(CURLoption option, va_list value) {
    const int type = option - option % CURLOPTTYPE_OBJECTPOINT;
    if (option == CURLOPT_MAIL_FROM) return CURLE_UNSUPPORTED_PROTOCOL;
    if (type == CURLOPTTYPE_LONG || type == CURLOPTTYPE_OFF_T) {
      numbers_[option] = va_arg(value, long);
      return CURLE_OK;
    }
    void* const pointer = va_arg(value, void*);
    pointers_[option] = pointer;
    // libcurl copies text, so its caller need not keep any.
    if (pointer && is_text(option)) texts_[option] = static_cast<const char*>(pointer);
    return CURLE_OK;
  }

  CURLcode perform() {
    const std::optional<std::string> program = host::which("curl");
    if (!program)
      return report(CURLE_FAILED_INIT, "On a machine without Brine this needs curl, which is not installed");
    const host::TemporaryFolder folder;
    const std::string headers = path::join(folder.path(), "headers"), body = path::join(folder.path(), "body");
    describe_route();
    describe_message(path::join(folder.path(), "upload"));
    add("dump-header", headers);
    add("output", body);
    // The config is its input, so that no password is among its arguments.
    const host::Finished done = host::run(
        {.argv = {*program, "-q", "--silent", "--show-error", "--globoff", "--config", "-"}, .input = config_});
    if (done.status != 0)
      return report(static_cast<CURLcode>(done.status),
                    trim(partition(done.err, ") ").found ? partition(done.err, ") ").after : done.err));
    const std::string lines = host::read_file(headers);
    bool is_taken = std::ranges::all_of(split_lines(lines, true), [&](std::string_view line) {
      return give(CURLOPT_HEADERFUNCTION, CURLOPT_HEADERDATA, line);
    });
    if (is_taken && host::exists(body) && numbers_[CURLOPT_NOBODY] == 0)
      host::read_blocks(body, [&](std::string_view block) {
        return is_taken = give(CURLOPT_WRITEFUNCTION, CURLOPT_WRITEDATA, block);
      });
    return is_taken ? CURLE_OK : CURLE_WRITE_ERROR;
  }

 private:
  static bool is_text(CURLoption option) {
    constexpr CURLoption kOthers[] = {CURLOPT_USERNAME,      CURLOPT_PASSWORD,      CURLOPT_PROXYUSERNAME,
                                      CURLOPT_PROXYPASSWORD, CURLOPT_PROTOCOLS_STR, CURLOPT_REDIR_PROTOCOLS_STR};
    return std::ranges::count(kOthers, option) > 0 ||
           std::ranges::count(kTextOptions, option, &std::pair<CURLoption, std::string_view>::first) > 0;
  }

  void add(std::string_view name, std::string value) {
    for (const auto& [plain, escaped] : {std::pair{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"\r", "\\r"}})
      value = replace_all(value, plain, escaped);
    config_ += fmt::format("{} = \"{}\"\n", name, value);
  }
  void add_if(bool condition, std::string_view name) { config_ += condition ? fmt::format("{}\n", name) : ""; }
  void add_login(std::string_view name, CURLoption user, CURLoption password) {
    if (texts_.contains(user)) add(name, fmt::format("{}:{}", texts_[user], texts_[password]));
  }
  std::string seconds(CURLoption option) { return std::to_string((numbers_[option] + 999) / 1000); }

  void describe_route() {
    for (const auto& [option, name] : kTextOptions) {
      if (texts_.contains(option)) add(name, texts_[option]);
    }
    add("proto", "=" + texts_[CURLOPT_PROTOCOLS_STR]);
    add("proto-redir", "=" + texts_[CURLOPT_REDIR_PROTOCOLS_STR]);
    add("max-redirs", std::to_string(numbers_[CURLOPT_MAXREDIRS]));
    add("connect-timeout", seconds(CURLOPT_CONNECTTIMEOUT_MS));
    add("max-time", seconds(CURLOPT_TIMEOUT_MS));
    add_if(numbers_[CURLOPT_FOLLOWLOCATION] != 0, "location");
    add_if(numbers_[CURLOPT_SSL_VERIFYPEER] == 0, "insecure");
    add_login("proxy-user", CURLOPT_PROXYUSERNAME, CURLOPT_PROXYPASSWORD);
  }

  void describe_message(const std::string& upload) {
    add_login("user", CURLOPT_USERNAME, CURLOPT_PASSWORD);
    add_if(numbers_.contains(CURLOPT_HTTPAUTH), "anyauth");
    add_if(numbers_[CURLOPT_NOBODY] != 0, "head");
    for (const auto* header = static_cast<curl_slist*>(pointers_[CURLOPT_HTTPHEADER]); header; header = header->next)
      add("header", header->data);
    if (auto* const file = static_cast<FILE*>(pointers_[CURLOPT_READDATA])) {
      add("data-binary", fmt::format("@/proc/{}/fd/{}", getpid(), fileno(file)));
    } else if (const auto* const text = static_cast<const char*>(pointers_[CURLOPT_POSTFIELDS])) {
      host::write_file(upload, {text, static_cast<size_t>(numbers_[CURLOPT_POSTFIELDSIZE_LARGE])});
      add("data-binary", "@" + upload);
    }
  }

  bool give(CURLoption function, CURLoption data, std::string_view bytes) {
    const auto take = reinterpret_cast<curl_write_callback>(pointers_[function]);
    return take(const_cast<char*>(bytes.data()), 1, bytes.size(), pointers_[data]) == bytes.size();
  }

  CURLcode report(CURLcode code, std::string_view why) {
    auto* const buffer = static_cast<char*>(pointers_[CURLOPT_ERRORBUFFER]);
    buffer[why.copy(buffer, CURL_ERROR_SIZE - 1)] = '\0';
    return code;
  }

  std::map<CURLoption, long> numbers_;
  std::map<CURLoption, void*> pointers_;
  std::map<CURLoption, std::string> texts_;
  std::string config_;
};

CURL* easy_init() { return new Transfer; }
void easy_cleanup(CURL* handle) { delete static_cast<Transfer*>(handle); }
CURLcode easy_perform(CURL* handle) { return static_cast<Transfer*>(handle)->perform(); }

CURLcode easy_setopt(CURL* handle, unsigned option, ...) {
  va_list value;
  va_start(value, option);
  const CURLcode code = static_cast<Transfer*>(handle)->set(static_cast<CURLoption>(option), value);
  va_end(value);
  return code;
}

const char* easy_strerror(CURLcode code) {
  return code == CURLE_UNSUPPORTED_PROTOCOL ? "mail cannot be sent from a machine without Brine" : "curl failed";
}

struct Item : curl_slist {
  std::string text;
};

curl_slist* slist_append(curl_slist* list, const char* text) {
  auto* const item = new Item{{}, text};
  item->data = item->text.data();
  curl_slist** end = &list;
  while (*end) end = &(*end)->next;
  *end = item;
  return list;
}

void slist_free_all(curl_slist* list) {
  while (list) delete static_cast<Item*>(std::exchange(list, list->next));
}

}  // namespace

void* curl_function(std::string_view name) {
  const std::map<std::string_view, void*> functions = {
      {"curl_easy_init", reinterpret_cast<void*>(easy_init)},
      {"curl_easy_cleanup", reinterpret_cast<void*>(easy_cleanup)},
      {"curl_easy_setopt", reinterpret_cast<void*>(easy_setopt)},
      {"curl_easy_perform", reinterpret_cast<void*>(easy_perform)},
      {"curl_easy_strerror", reinterpret_cast<void*>(easy_strerror)},
      {"curl_slist_append", reinterpret_cast<void*>(slist_append)},
      {"curl_slist_free_all", reinterpret_cast<void*>(slist_free_all)}};
  const auto found = functions.find(name);
  return found == functions.end() ? nullptr : found->second;
}

}  // namespace brine::standalone
