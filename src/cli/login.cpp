#include "cli/login.h"

#include <array>
#include <ctime>

#include "host/accounts.h"
#include "host/files.h"
#include "host/path.h"

namespace brine::cli {
namespace {

std::string token_path(const Dict& options) {
  const std::string folder = host::is_directory(path::expand_user("~/.config/salt")) ? "~/.config/salt" : "~";
  return path::expand_user(str(options.get("token_file", folder + "/salt_token")));
}

std::string own_name() {
  const std::optional<host::User> user = host::user_with_id(geteuid());
  return user ? user->name : "";
}

std::string ask_for_name() {
  std::fputs("username: ", stderr);
  std::array<char, 512> line{};
  const std::string_view name = std::fgets(line.data(), line.size(), stdin) ? trim(line.data()) : "";
  return name.empty() ? own_name() : std::string(name);
}

std::string ask_for_password() {
  const char* password = getpass("password: ");
  return password ? password : "";
}

std::optional<std::string> saved_token(const Dict& options) {
  if (geteuid() == 0 || !options.get("external_auth").truthy() || options.at("user") == own_name()) return std::nullopt;
  const std::optional<struct stat> info = host::stat_of(token_path(options));
  if (!info || std::difftime(std::time(nullptr), info->st_mtime) > options.at("token_expire").as_float())
    return std::nullopt;
  return std::string(trim(host::read_file(token_path(options))));
}

}  // namespace

std::optional<fleet::Client> logged_in_client(const Invocation& call, const Dict& options, double timeout) {
  if (!call.has("eauth")) {
    if (call.has("mktoken") || call.has("username") || call.has("password"))
      throw UsageError("--make-token, --username and --password need --auth");
    const std::optional<std::string> token = saved_token(options);
    return token ? std::optional(fleet::Client::as_guest(options, timeout, *token)) : std::nullopt;
  }
  fleet::Client client = fleet::Client::as_guest(options, timeout);
  const Dict login =
      client.log_in({{"eauth", call.settings.at("eauth")},
                     {"username", call.has("username") ? call.settings.at("username") : ask_for_name()},
                     {"password", call.has("password") ? call.settings.at("password") : ask_for_password()}});
  if (call.has("mktoken")) host::write_file(token_path(options), login.at("token").as_str(), {.mode = 0600});
  return client;
}

}  // namespace brine::cli
