#include "base/charset.h"

#include <iconv.h>

#include <cerrno>

#include "base/error.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace brine::charset {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string iconv_name(std::string_view encoding) {
  std::string name = replace_all(ascii_upper(encoding), "_", "-");
  if (name.starts_with("LATIN-")) name.erase(5, 1);
  if (name.starts_with("UTF") && (name.ends_with("-LE") || name.ends_with("-BE"))) name.erase(name.size() - 3, 1);
  return name;
}

class Converter {
 public:
  Converter(const std::string& from, const std::string& to, std::string_view encoding)
      : handle_(::iconv_open(to.c_str(), from.c_str())) {
    // An empty name would mean the locale's, and a slash would switch on lossy conversions.
    if (reinterpret_cast<intptr_t>(handle_) == -1 || encoding.empty() || contains(encoding, "/")) {
      fail(Fault::Value, "unknown encoding: {}", encoding);
    }
  }
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  ~Converter() { ::iconv_close(handle_); }

  // Returns the part of the input from the first thing that cannot be converted.
  std::string_view convert(std::string_view input) {
    char* next = const_cast<char*>(input.data());
    size_t left = input.size();
    while (left > 0 && step(&next, &left)) {
    }
    return {next, left};
  }

  std::string finish() {
    step(nullptr, nullptr);
    return std::move(out_);
  }

 private:
  bool step(char** input, size_t* left) {
    char buffer[4096];
    char* end = buffer;
    size_t room = sizeof buffer;
    const bool fine = ::iconv(handle_, input, left, &end, &room) != SIZE_MAX || errno == E2BIG;
    out_.append(buffer, end);
    return fine;
  }

  iconv_t handle_;
  std::string out_;
};

std::string stand_in(uint32_t code_point, std::string_view errors) {
  if (errors == "ignore") return "";
  if (errors == "replace") return "?";
  if (errors == "xmlcharrefreplace") return fmt::format("&#{};", code_point);
  if (errors != "backslashreplace") fail(Fault::Value, "unknown error handler name '{}'", errors);
  if (code_point <= 0xFF) return fmt::format("\\x{:02x}", code_point);
  return code_point <= 0xFFFF ? fmt::format("\\u{:04x}", code_point) : fmt::format("\\U{:08x}", code_point);
}

}  // namespace

std::string encode(std::string_view text, std::string_view encoding, std::string_view errors) {
  const std::string name = iconv_name(encoding);
  if (name == "UTF-8-SIG") return std::string(kByteOrderMark).append(text);
  Converter converter("UTF-8", name, encoding);
  for (std::string_view rest = converter.convert(text); !rest.empty();) {
    size_t size = 0;
    const uint32_t code_point = utf8::decode(rest, size);
    if (errors == "strict") {
      fail(Fault::Value, "'{}' codec can't encode character '{}' in position {}", encoding,
           stand_in(code_point, "backslashreplace"), utf8::length(text) - utf8::length(rest));
    }
    converter.convert(stand_in(code_point, errors));
    rest = converter.convert(rest.substr(size));
  }
  return converter.finish();
}

std::string decode(std::string_view bytes, std::string_view encoding) {
  const std::string name = iconv_name(encoding);
  if (name == "UTF-8-SIG") return decode(bytes.substr(bytes.starts_with(kByteOrderMark) ? 3 : 0), "utf-8");
  Converter converter(name, "UTF-8", encoding);
  const std::string_view rest = converter.convert(bytes);
  if (!rest.empty()) {
    fail(Fault::Value, "'{}' codec can't decode byte {:#04x} in position {}", encoding,
         static_cast<unsigned char>(rest[0]), bytes.size() - rest.size());
  }
  return converter.finish();
}

}  // namespace brine::charset
