// The file is a log of JSON lines, [digest, entry or null], which is rewritten without the dead ones after a run.
#include "engine/pending.h"

#include <algorithm>

#include "base/digest.h"
#include "base/error.h"
#include "base/log.h"
#include "codec/json.h"
#include "engine/keywords.h"
#include "engine/run_lock.h"
#include "engine/state_call.h"
#include "host/files.h"
#include "host/path.h"
#include "host/umask.h"
#include "value/order.h"

namespace brine {
namespace {

// The order and the requisites depend on which other SLS files are in the run.
std::string digest_of(const Dict& low, bool is_listener) {
  Dict own;
  for (const auto& [key, value] : sorted_by_key(low)) {
    if (key == "__id__" || !is_placement(str(key))) own.set(key, value);
  }
  return hex_digest("sha256", repr(own)) + (is_listener ? ":listen" : "");
}

std::string function_of(const Dict& low) { return fmt::format("{}.{}", low.get("state"), low.get("fun")); }

}  // namespace

PendingHandlers::PendingHandlers(const Context& context, bool is_dry)
    : path_(path::join(str(context.option("cachedir")), "pending_handlers")),
      job_id_(job_id_of(context)),
      is_enabled_(context.option("retry_handlers").truthy()),
      is_dry_(is_dry) {
  if (is_enabled_) read();
}

PendingHandlers::~PendingHandlers() {
  if (!has_written_) return;
  try {
    read();  // A state may have started a run of its own.
    std::string text;
    for (const auto& [digest, entry] : entries_) text += json::dump(List{digest, entry}) + '\n';
    text.empty() ? void(unlink(path_.c_str())) : host::write_file(path_, text);
  } catch (const Error& error) {
    log::warning("Cannot tidy {}: {}", path_, error.message());
  }
}

void PendingHandlers::read() {
  entries_.clear();
  const std::string text = host::try_read_file(path_).value_or("");
  for (const std::string_view line : split_lines(text)) {
    if (!line.ends_with("}]") && !line.ends_with("null]")) continue;  // It was cut short.
    const List pair = json::load(line).as_list();
    pair.at(1).is_none() ? entries_.erase(pair[0]) : entries_.set(pair[0], pair[1]);
  }
}

void PendingHandlers::record(const std::string& digest, const Value& entry) {
  if (is_dry_) return;
  entry.is_none() ? entries_.erase(digest) : entries_.set(digest, entry);
  has_written_ = true;
  try {
    const host::UmaskScope private_file(077);
    host::append_to_file(path_, '\n' + json::dump(List{digest, entry}));
  } catch (const Error& error) {
    log::warning("A handler that fails will not be tried again: {}", error.message());
  }
}

void PendingHandlers::drop_edited(const Graph& graph) {
  for (const auto& [digest, entry] : Dict(entries_)) {
    bool is_declared = false, is_same = false;
    for (const Chunk& chunk : graph.chunks()) {
      if (chunk.low().get("__id__") != entry.as_dict().at("id")) continue;
      is_declared = true;
      is_same = is_same || digest == digest_of(chunk.low(), str(digest).ends_with(":listen"));
    }
    if (is_declared && !is_same) record(str(digest), {});
  }
}

bool PendingHandlers::is_due(const Dict& low, bool is_listener) const {
  const Value entry = entries_.empty() ? Value() : entries_.get(digest_of(low, is_listener));
  return entry.is_dict() && !entry.as_dict().at("was_retried").truthy();
}

void PendingHandlers::add(const Dict& low, bool is_listener) {
  if (!is_enabled_ || is_dry_ || !low.get("retry_handler", true).truthy()) return;
  const std::string digest = digest_of(low, is_listener);
  if (entries_.get(digest, Dict()).as_dict().get("jid") == job_id_) return;
  record(digest,
         Dict{{"id", low.get("__id__")}, {"function", function_of(low)}, {"jid", job_id_}, {"was_retried", false}});
}

void PendingHandlers::conclude(const Dict& low, bool is_listener, Dict& result) {
  const bool is_owed = !result.take(kOwesNoHandler);
  if (entries_.empty()) return;
  const std::string digest = digest_of(low, is_listener);
  if (!entries_.contains(digest)) return;
  Dict entry = entries_.at(digest).as_dict();
  const bool is_old = entry.at("jid") != job_id_, has_failed = is_owed && result.get("result").is_false();
  if (entry.at("was_retried").truthy() || (has_failed && !result.get("__state_ran__", true).truthy())) return;
  if (is_old) {
    result.set("comment", trim(fmt::format(
                              "{}\nIts handler is tried again, as it was triggered in the run {} and did not succeed.",
                              result.get("comment"), entry.at("jid"))));
    entry.set("was_retried", true);
  }
  if (!has_failed || is_old) record(digest, has_failed ? Value(entry) : Value());
}

void PendingHandlers::warn_if_given_up(const Dict& low, Dict& result) const {
  for (const auto& [digest, value] : entries_) {
    const Dict& entry = value.as_dict();
    if (!entry.at("was_retried").truthy() || entry.at("id") != low.get("__id__") ||
        digest != digest_of(low, str(digest).ends_with(":listen")))
      continue;
    List warnings = listify(result.get("warnings"));
    warnings.emplace_back(
        fmt::format("Its handler was triggered in the run {}, and has failed twice. When that is put right, run "
                    "state.clear_pending",
                    entry.at("jid")));
    result.set("warnings", std::move(warnings));
  }
}

List PendingHandlers::all() const {
  List entries;
  for (const auto& [digest, entry] : entries_) entries.push_back(entry);
  return entries;
}

List PendingHandlers::clear(std::string_view glob) {
  List ids;
  for (const auto& [digest, entry] : Dict(entries_)) {
    const Value id = entry.as_dict().at("id");
    if (id != glob && !glob_match(glob, str(id))) continue;
    ids.push_back(id);
    record(str(digest), {});
  }
  return ids;
}

}  // namespace brine
