#include "master/enrolment.h"

#include <algorithm>
#include <ctime>

#include "base/log.h"
#include "fleet/key_folder.h"
#include "fleet/names.h"
#include "host/files.h"
#include "host/path.h"
#include "net/message.h"

namespace brine::master {
namespace {

// Anyone who can reach the port can add one.
constexpr size_t kMostPendingKeys = 10'000;

constexpr Verdict kPending{
    "pending", "pend",
    "The master has this minion's key, and is waiting for it to be accepted. On the master, run: brine-key -a ID"};
constexpr Verdict kRejected{"rejected", "reject", "The master has rejected this minion's key"};
constexpr Verdict kDenied{
    "denied", "denied",
    "The master has another key under this minion's id. If the machine was rebuilt, delete the old key there"};

// Whether any line of a file that the administrator keeps passes the test.
bool lists(const Dict& options, const Value& path, const std::function<bool(std::string_view)>& is_wanted) {
  const std::optional<struct stat> info = path.truthy() ? host::stat_of(str(path)) : std::nullopt;
  if (!info) return false;
  if (info->st_mode & (options.get("permissive_pki_access").truthy() ? S_IWOTH : S_IWOTH | S_IWGRP)) {
    log::warning("Wrong permissions for {}, ignoring content", path);
    return false;
  }
  const std::string text = replace_all(host::read_file(str(path)), "\xEF\xBB\xBF", "");
  return std::ranges::any_of(split_lines(text), [&](std::string_view line) {
    return !trim(line).empty() && !trim(line).starts_with('#') && is_wanted(trim(line));
  });
}

bool lists_id(const Dict& options, std::string_view option, const std::string& id) {
  return lists(options, options.get(option),
               [&](std::string_view pattern) { return fleet::name_matches(pattern, id); });
}

// An empty file under the minion's id lets one key in, for a while.
bool uses_ticket(const Dict& options, const std::string& id) {
  const std::string path = fleet::KeyFolder(options).path_of("minions_autosign", id);
  const std::optional<struct stat> info = host::stat_of(path);
  if (!info || unlink(path.c_str()) != 0) return false;
  const int64_t minutes = options.at("autosign_timeout").as_int();
  return minutes <= 0 || std::time(nullptr) - info->st_mtime <= 60 * minutes;
}

bool has_listed_grain(const Dict& options, const Applicant& applicant) {
  const Value folder = options.get("autosign_grains_dir");
  if (!folder.truthy() || !host::is_directory(str(folder))) return false;
  return std::ranges::any_of(host::list_directory(str(folder)), [&](const std::string& grain) {
    return lists(options, path::join(str(folder), grain), [&](std::string_view value) {
      return applicant.grains.contains(grain) && str(applicant.grains.at(grain)) == value;
    });
  });
}

bool is_signed_automatically(const Dict& options, const Applicant& applicant) {
  return options.get("auto_accept").is_true() || lists_id(options, "autosign_file", applicant.id) ||
         uses_ticket(options, applicant.id) || has_listed_grain(options, applicant);
}

}  // namespace

Applicant::Applicant(std::string_view introduction, net::Key proven_key)
    : id(partition(introduction, "\n").before), key(std::move(proven_key)) {
  if (!fleet::is_minion_id(id)) throw net::BrokenConnection("its id is not allowed");
  for (const std::string_view line : split_lines(partition(introduction, "\n").after))
    grains.set(partition(line, "=").before, partition(line, "=").after);
}

Verdict judge(const Dict& options, const Applicant& applicant) {
  const fleet::KeyFolder keys(options);
  const auto file_under = [&](std::string_view group) {
    const std::string pem = applicant.key.public_pem();
    if (keys.read(group, applicant.id) != pem) keys.write(group, applicant.id, pem);
  };
  if (keys.read(fleet::kRejected, applicant.id)) return kRejected;
  const std::optional<std::string> accepted = keys.read(fleet::kAccepted, applicant.id);
  const std::optional<std::string> known = accepted ? accepted : keys.read(fleet::kPending, applicant.id);
  if (known && !applicant.key.is(*known)) {
    file_under(fleet::kDenied);
    return kDenied;
  }
  if (accepted) return kAdmitted;

  const bool is_rejected = lists_id(options, "autoreject_file", applicant.id);
  if (is_rejected || is_signed_automatically(options, applicant)) {
    file_under(is_rejected ? fleet::kRejected : fleet::kAccepted);
    if (known) keys.remove(fleet::kPending, applicant.id);
    return is_rejected ? kRejected : kAdmitted;
  }
  if (known) return kPending;
  if (keys.ids(fleet::kPending).size() >= kMostPendingKeys) return kFull;
  file_under(fleet::kPending);
  return kPending;
}

}  // namespace brine::master
