// brine-cp: files from the master's machine to minions.
#include <algorithm>

#include "base/digest.h"
#include "cli/printer.h"
#include "cli/targeting.h"
#include "fleet/rollout.h"
#include "host/atomic_file.h"
#include "host/path.h"
#include "host/tree.h"
#include "value/order.h"

namespace brine::cli {
namespace {

// A job holds at most 1 MiB.
constexpr size_t kPieceSize = 512 << 10;

constexpr Option kOptions[] = {
    {"chunked", "-C --chunked", "", "Send files of any size, and folders, in pieces. They keep their permissions."},
    {"no_compression", "-n --no-compression", "", kNoEffect},
};

class Copy {
 public:
  Copy(fleet::Client& client, Dict job, Strings minions)
      : client_(client), job_(std::move(job)), minions_(std::move(minions)) {}

  void send_whole(const Strings& sources, const std::string& destination) {
    Dict files;
    size_t size = 0;
    for (const std::string& source : sources) {
      const std::string contents = host::read_part(source, 0, kPieceSize + 1);
      size += contents.size();
      if (size > kPieceSize) fail(Fault::Command, "The files have more than {} bytes. Use --chunked", kPieceSize);
      files.set(source, Value::bytes(contents));
    }
    for (const fleet::Outcome& outcome : run("cp.recv", {files, destination}, destination))
      results_.set(outcome.minion, outcome.returned);
  }

  void send_tree(const std::string& source, const std::string& destination) {
    send_entry(source, destination);
    if (!host::is_directory(source)) return;
    host::walk(
        source,
        [&](const host::TreeEntry& entry) { send_entry(entry.path, destination + entry.path.substr(source.size())); },
        {.follow_links = true});
  }

  int finish(const Dict& options) const {
    return Printer(options).show(sorted_by_key(results_), "nested", has_failed_, has_failed_);
  }

 private:
  void send_entry(const std::string& source, const std::string& destination) {
    if (host::is_directory(source)) return void(run("cp.recv_chunked", {destination, Value()}, destination));
    const std::optional<struct stat> info = host::stat_of(source);
    if (!info) fail_errno(source);
    // It takes its place only when it is whole.
    const std::string staged = host::staging_name(destination);
    for (off_t offset = 0; offset == 0 || offset < info->st_size; offset += kPieceSize) {
      run("cp.recv_chunked",
          {staged, base64_encode(host::read_part(source, offset, kPieceSize)), offset > 0, false,
           info->st_mode & ALLPERMS},
          destination);
    }
    for (const fleet::Outcome& outcome : run("file.rename", {staged, destination}, destination))
      note(outcome.minion, destination, true);
  }

  // Gives the outcomes that succeeded. A minion that fails is sent nothing more.
  std::vector<fleet::Outcome> run(std::string_view function, const List& arguments, const std::string& destination) {
    job_.update({{"fun", function}, {"arg", arguments}});
    std::vector<fleet::Outcome> outcomes = client_.run(fleet::narrowed(job_, minions_));
    std::erase_if(outcomes, [&](const fleet::Outcome& outcome) {
      if (outcome.retcode == 0) return false;
      note(outcome.minion, destination, outcome.returned);
      std::erase(minions_, outcome.minion);
      return has_failed_ = true;
    });
    return outcomes;
  }

  void note(const std::string& minion, const std::string& path, const Value& result) {
    results_.ensure(minion, Dict()).as_dict().set(path, result);
  }

  fleet::Client& client_;
  Dict job_;
  Strings minions_;
  Dict results_;
  bool has_failed_ = false;
};

int run(const Invocation& call) {
  if (call.words.size() < 3) throw UsageError("it needs a target, a source and a destination");
  const Dict options = call.load_config();
  const Strings sources(call.words.begin() + 1, call.words.end() - 1);
  const std::string& destination = call.words.back();
  if (!path::is_absolute(destination)) throw UsageError("the destination must be an absolute path");
  fleet::Client client = client_for(call, options);
  Dict job = job_for_target(call);
  job.set("fun", call.has("chunked") ? "cp.recv_chunked" : "cp.recv");
  const Strings minions = client.publish(job, fleet::Client::Mode::Preview).minions;
  if (minions.empty()) return report_no_match();
  Copy copy(client, job, minions);
  if (!call.has("chunked")) copy.send_whole(sources, destination);
  for (const std::string& given : call.has("chunked") ? sources : Strings()) {
    const std::string source = path::absolute(given);
    const bool goes_inside = sources.size() > 1 || destination.ends_with('/') || host::is_directory(source);
    copy.send_tree(source, goes_inside ? path::join(destination, path::basename(source)) : destination);
  }
  return std::max<int>(copy.finish(options), client.has_left_out());
}

}  // namespace

Program copy_program() {
  return {"-cp",
          "master",
          "[options] '<target>' SOURCE... DESTINATION",
          "Copies files to the minions that match the target.",
          {kOptions, target_options(), output_options(), log_options()},
          run};
}

}  // namespace brine::cli
