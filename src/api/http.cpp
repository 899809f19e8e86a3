#include "api/http.h"

#include <microhttpd.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/utf8.h"
#include "host/files.h"
#include "host/library.h"

namespace brine::api {
namespace {

constexpr const char* kProtocols = "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2";
constexpr size_t kBlockBytes = 32 << 10;
// Beyond the usual patience, a client gets a second for each so many bytes that it has to read.
constexpr size_t kSlowestBytesPerSecond = 16 << 10;

struct Library {
  host::Library library{"libmicrohttpd.so.12"};
  BRINE_LOADED(library, MHD_start_daemon);
  BRINE_LOADED(library, MHD_stop_daemon);
  BRINE_LOADED(library, MHD_add_connection);
  BRINE_LOADED(library, MHD_run_wait);
  BRINE_LOADED(library, MHD_get_connection_values);
  BRINE_LOADED(library, MHD_create_response_from_buffer);
  BRINE_LOADED(library, MHD_create_response_from_callback);
  BRINE_LOADED(library, MHD_add_response_header);
  BRINE_LOADED(library, MHD_queue_response);
  BRINE_LOADED(library, MHD_destroy_response);
};

std::string capitalized(std::string_view name) {
  std::string words = ascii_lower(name);
  for (size_t i = 0; i < words.size(); ++i) {
    if (i == 0 || words[i - 1] == '-') words[i] = static_cast<char>(std::toupper(words[i] & 0xFF));
  }
  return words;
}

MHD_Result collect(void* data, MHD_ValueKind kind, const char* name, const char* value) {
  static_cast<Dict*>(data)->set(utf8::replace_invalid(kind == MHD_HEADER_KIND ? capitalized(name) : name),
                                utf8::replace_invalid(value ? value : ""));
  return MHD_YES;
}

}  // namespace

// The library's own timeout would also run while a handler waits for a job, and a trickle of bytes would reset it.
struct Http::State {
  Dict values_of(MHD_Connection* connection, MHD_ValueKind kind) const {
    Dict values;
    mhd.MHD_get_connection_values(connection, kind, collect, &values);
    return values;
  }

  void allow_time_for(size_t bytes) const { alarm(settings.patience + bytes / kSlowestBytesPerSecond); }

  MHD_Result answer(MHD_Connection* connection) {
    alarm(0);
    response = handle(request);
    allow_time_for(response.body.size());
    MHD_Response* made =
        response.more
            ? mhd.MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, kBlockBytes, on_read, this, nullptr)
            : mhd.MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_PERSISTENT);
    if (!made) return MHD_NO;
    for (const auto& [name, value] : response.headers)
      mhd.MHD_add_response_header(made, str(name).c_str(), str(value).c_str());
    const MHD_Result result = mhd.MHD_queue_response(connection, response.status, made);
    mhd.MHD_destroy_response(made);
    return result;
  }

  // It is called with the head, then with each piece of the body, and then with nothing.
  static MHD_Result on_request(void* data, MHD_Connection* connection, const char* path, const char* method,
                               const char* /*version*/, const char* piece, size_t* size, void** has_begun) try {
    State& state = *static_cast<State*>(data);
    Request& request = state.request;
    if (!std::exchange(*has_begun, data)) {
      request = {method,
                 utf8::replace_invalid(path),
                 request.address,
                 state.values_of(connection, MHD_HEADER_KIND),
                 state.values_of(connection, MHD_COOKIE_KIND),
                 state.values_of(connection, MHD_GET_ARGUMENT_KIND)};
      alarm(state.settings.patience);
      return MHD_YES;
    }
    if (*size == 0) return state.answer(connection);
    request.is_too_large |= request.body.size() + *size > state.settings.most_body_bytes;
    request.is_too_large ? request.body.clear() : void(request.body.append(piece, *size));
    *size = 0;
    return MHD_YES;
  } catch (const std::exception& error) {
    log::error("A request failed: {}", error.what());
    return MHD_NO;
  }

  static ssize_t on_read(void* data, uint64_t /*position*/, char* block, size_t most) try {
    State& state = *static_cast<State*>(data);
    std::string& piece = state.response.body;
    while (state.taken == piece.size()) {
      alarm(0);
      std::optional<std::string> next = state.response.more();
      piece = std::move(next).value_or("");
      state.taken = 0;
      state.allow_time_for(piece.size());
      if (piece.empty()) return MHD_CONTENT_READER_END_OF_STREAM;
    }
    const size_t count = piece.copy(block, most, state.taken);
    state.taken += count;
    return static_cast<ssize_t>(count);
  } catch (const std::exception& error) {
    log::error("A response failed: {}", error.what());
    return MHD_CONTENT_READER_END_WITH_ERROR;
  }

  static void on_completed(void* data, MHD_Connection* /*connection*/, void** /*has_begun*/,
                           MHD_RequestTerminationCode /*why*/) {
    alarm(static_cast<State*>(data)->settings.patience);
  }

  static void on_connection(void* data, MHD_Connection* /*connection*/, void** /*own*/,
                            MHD_ConnectionNotificationCode change) {
    static_cast<State*>(data)->has_ended = change == MHD_CONNECTION_NOTIFY_CLOSED;
  }

  Settings settings;
  std::function<Response(const Request&)> handle;
  Library mhd;
  MHD_Daemon* daemon = nullptr;
  Request request;
  Response response;
  size_t taken = 0;  // Of a piece of an endless body.
  bool has_ended = false;
};

// Without threads or a socket, the daemon holds no descriptor, and so each child can go on with a copy of it.
Http::Http(Settings settings, std::function<Response(const Request&)> handle)
    : state_(std::make_unique<State>(std::move(settings), std::move(handle))) {
  State& state = *state_;
  const bool has_tls = !state.settings.key.empty();
  state.daemon = state.mhd.MHD_start_daemon(
      MHD_USE_NO_LISTEN_SOCKET | (has_tls ? MHD_USE_TLS : 0), 0, nullptr, nullptr, State::on_request, &state,
      MHD_OPTION_NOTIFY_COMPLETED, State::on_completed, &state, MHD_OPTION_NOTIFY_CONNECTION, State::on_connection,
      &state, has_tls ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, state.settings.key.c_str(),
      MHD_OPTION_HTTPS_MEM_CERT, state.settings.certificates.c_str(), MHD_OPTION_HTTPS_PRIORITIES, kProtocols,
      MHD_OPTION_END);
  if (!state.daemon)
    fail(Fault::Config, "Cannot serve HTTP. 'ssl_crt' and 'ssl_key' must be a certificate and its key, in PEM");
}

Http::~Http() { state_->mhd.MHD_stop_daemon(state_->daemon); }

void Http::serve(host::Descriptor socket, const std::string& address) {
  State& state = *state_;
  state.request.address = address;
  sockaddr_storage storage{};
  auto* peer = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  alarm(state.settings.patience);
  // The library closes the descriptor that it is given.
  if (getpeername(socket.get(), peer, &size) != 0 ||
      state.mhd.MHD_add_connection(state.daemon, dup(std::exchange(socket, host::Descriptor()).get()), peer, size) !=
          MHD_YES) {
    return;
  }
  while (!state.has_ended && state.mhd.MHD_run_wait(state.daemon, -1) == MHD_YES) {
  }
}

}  // namespace brine::api
