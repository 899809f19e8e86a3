// The file server, and files that minions push.
#include <fcntl.h>

#include <algorithm>

#include "base/digest.h"
#include "fleet/file_requests.h"
#include "host/files.h"
#include "host/path.h"
#include "master/services.h"
#include "value/order.h"

namespace brine::master {
namespace {

bool runs_states(const Value& job) {
  return job.is_dict() && std::ranges::any_of(listify(job.as_dict().get("fun")), [](const Value& function) {
           return str(function).starts_with("state.");
         });
}

// A stock minion's requests name no job. It runs one state job at a time, so they count as that one's. Of several it is
// the newest, as the others may have died unnoticed. The gateway knows of the runs that it starts by itself.
std::string revision_for_stock(Services& services, const Request& request) {
  std::string latest = services.files.revision();
  if (latest.empty()) return latest;
  const std::shared_ptr<Peer> peer = services.roster.attending(request.caller().name);
  if (!peer || peer->jobs.empty()) return str(request.head.get("revision_of_run", latest));
  std::erase_if(peer->revisions, [&](const auto& entry) { return !peer->jobs.contains(entry.first); });
  for (auto job_id = peer->jobs.rbegin(); job_id != peer->jobs.rend(); ++job_id) {
    if (peer->revisions.contains(*job_id) || runs_states(services.store->job(*job_id)))
      return peer->revisions.try_emplace(*job_id, latest).first->second;
  }
  return latest;
}

void answer(Services& services, const Request& request) {
  const std::string revision = request.head.get("revision").truthy() ? request.text("revision")
                               : request.from->is_stock              ? revision_for_stock(services, request)
                                                                     : services.files.revision();
  const Value data = fleet::answer_file_request(services.files.files_at(revision), request);
  request.reply(
      revision.empty() || !request.head.contains("revision") ? data : Dict{{"revision", revision}, {"answer", data}});
}

// A new master has nothing to serve until its first fetch has ended. Salt's channel cannot wait for that.
void serve(Services& services, const Request& request) {
  if (!services.chores.is_starting() || request.from->is_stock || services.files.is_ready())
    return answer(services, request);
  services.chores.after_start([&services, request] {
    try {
      answer(services, request);
    } catch (const Error& error) {
      request.reply.send(fleet::refusal(error.message()));
    }
  });
}

// A file takes its place only when whole. Nothing but the master writes below this folder, so it holds no links.
void receive(Services& services, const Request& request) {
  if (!services.options.at("file_recv").truthy())
    fail(Fault::Command, "Permission denied: the master's 'file_recv' is off");
  const std::optional<std::string> name = confined(trim_left(request.text("path"), "/"));
  if (!name || name->empty()) fail(Fault::Command, "{} cannot be the path of an upload", repr(request.text("path")));
  const std::string home = fmt::format("{}/minions/{}", services.options.at("cachedir"), request.caller().name);
  const std::string partial = fmt::format("{}/uploads/{}", home, hex_digest("sha256", *name));
  const int64_t offset = request.integer("offset"), megabytes = services.options.at("file_recv_max_size").as_int();
  if (offset < 0 || offset > (megabytes << 20) - std::ssize(request.body)) {
    unlink(partial.c_str());
    fail(Fault::Command, "The file is larger than the master's 'file_recv_max_size' of {} MB", megabytes);
  }
  host::make_directories(path::dirname(partial), 0700);
  const host::Descriptor file = host::open_file(partial, O_WRONLY | (offset == 0 ? O_CREAT | O_TRUNC : 0), 0600);
  if (lseek(file.get(), offset, SEEK_SET) < 0) fail_errno(partial);
  host::write_fully(file, net::unpack(request.body).as_str(), partial);
  if (request.head.get("is_last").truthy()) {
    const std::string whole = fmt::format("{}/files/{}", home, *name);
    host::make_directories(path::dirname(whole), 0700);
    host::check(rename(partial.c_str(), whole.c_str()), whole);
  }
  request.reply(true);
}

using enum Caller::Role;

constexpr Handler kHandlers[] = {
    {"environments", {Minion}, serve}, {"list", {Minion}, serve},     {"versions", {Minion}, serve},
    {"file", {Minion}, serve},         {"upload", {Minion}, receive},
};

}  // namespace

std::span<const Handler> file_handlers() { return kHandlers; }

}  // namespace brine::master
