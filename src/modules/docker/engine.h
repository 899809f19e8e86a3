// Docker's Engine API, and what the docker module's files share.
#pragma once

#include <chrono>

#include "func/registry.h"
#include "host/http.h"

namespace brine::docker {

// The daemon at the option `docker.url`, or $DOCKER_HOST, or the usual socket. A refusal fails with Fault::Command, as
// "Error STATUS: MESSAGE", and a daemon that cannot be reached with Fault::Os.
class Engine {
 public:
  Engine(Context& context) : context_(context) {}

  // These give the JSON of the answer, or None if it is empty. Parts of the query that are None are left out.
  Value get(const std::string& path, const Dict& query = {}) const;
  Value post(const std::string& path, const Dict& query = {}, const Value& body = {}) const;
  Value remove(const std::string& path, const Dict& query = {}) const;
  // None if there is no such thing.
  Value find(const std::string& path) const;

  // For requests that need more than that.
  http::Request prepare(const char* method, const std::string& path, const Dict& query = {},
                        const Value& body = {}) const;
  std::string send(const http::Request& request) const;
  // The events that a long task reports. One that tells of an error becomes a failure.
  List follow(const http::Request& request) const;
  // Into a file, as the arguments path, overwrite, makedirs, compression and push ask.
  Dict download(const std::string& path, const Args& args) const;

 private:
  http::Response exchange(const http::Request& request) const;

  Context& context_;
};

// "/containers/NAME/json" and the like.
std::string route(std::string_view collection, const Value& name, std::string_view action = {});
inline Value find_container(const Engine& engine, const Value& name) {
  return engine.find(route("containers", name, "json"));
}
inline Value find_image(const Engine& engine, const Value& name) { return engine.find(route("images", name, "json")); }
// Follows a path such as "State:Running". None if it leads nowhere.
Value field(const Value& data, std::string_view path);
// A dict's entries, or none if it is null.
inline Dict entries(const Value& maybe) { return maybe.is_dict() ? maybe.as_dict() : Dict(); }
// running, paused or stopped.
std::string_view state_of(const Value& container);
std::string short_id(const Value& id);
std::string encode_filters(const Value& filters);
// Where the file that the parameter names can be read.
std::string fetched(Context& context, const Args& args, std::string_view parameter, std::string_view saltenv);
// Renames `Created`, and adds times and sizes for people to read.
void add_readable_fields(Dict& entry);

// Standard output, standard error and both, from the frames in which the daemon sends them.
struct Output {
  std::string out, err, both;

  explicit Output(std::string_view frames);
};

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

inline constexpr Param kSkipTranslate{
    "skip_translate=None", "Both Salt's forms of a setting and the API's are always taken.", Support::NoEffect};
inline constexpr Param kIgnoreCollisions{"ignore_collisions=False",
                                         "Let a setting win over its alias, rather than fail."};
inline constexpr Param kValidate{"validate_ip_addrs=True", "The daemon checks addresses.", Support::NoEffect};
inline constexpr Param kClientTimeout{"client_timeout=60", "The option `http_request_timeout` applies.",
                                      Support::NoEffect};
inline constexpr Param kInsecure{"insecure_registry=False", "The daemon's own configuration decides.",
                                 Support::NoEffect};
inline constexpr Param kArchive[] = {{"path", "The file to write."},
                                     {"overwrite=False", "Replace a file that is there."},
                                     {"makedirs=False", "Make its folder."},
                                     {"compression=None", "gzip, bzip2 or xz. By default, as the file's name says."},
                                     {"**kwargs", "Only those below."},
                                     {"push=False", "Send the file to the master."}};

}  // namespace brine::docker
