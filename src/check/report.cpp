#include "check/report.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <span>

#include "check/findings.h"
#include "codec/msgpack.h"
#include "engine/workers.h"
#include "host/files.h"
#include "value/order.h"

namespace brine::check {
namespace {

// Gathers items that are the same for several minions.
class Groups {
 public:
  void add(const std::string& key, const Value& item, const Value& minion) {
    groups_.ensure(key, item).as_dict().ensure("minions", List()).as_list().push_back(minion);
  }
  List all() const {
    List items;
    for (const auto& [key, item] : groups_) items.push_back(item);
    return items;
  }

 private:
  Dict groups_;
};

// The lines around a change, and their numbers, often differ from one minion to the next.
std::string essence_of(const Dict& difference) {
  std::string essence =
      fmt::format("{} {} {}\n", difference.at("kind"), difference.at("name"), difference.at("change"));
  for (const std::string_view line : split_lines(difference.at("diff").as_str())) {
    if (line.starts_with('+') || line.starts_with('-')) essence.append(line).append("\n");
  }
  return essence;
}

List by_minions(const List& differences) {
  Dict changes;
  for (const Value& difference : differences) {
    const Value minions = difference.as_dict().take("minions").value();
    const Value change = changes.ensure(repr(minions), Dict{{"minions", minions}, {"differences", List()}});
    change.as_dict().at("differences").as_list().push_back(difference);
  }
  List all;
  for (const auto& [key, change] : changes) all.push_back(change);
  std::ranges::stable_sort(all, std::greater(),
                           [](const Value& each) { return each.as_dict().at("minions").as_list().size(); });
  return all;
}

Dict lost_survey() {
  const Dict finding{{"rule", kRender.id}, {"severity", "error"}, {"message", "The check of this minion crashed"}};
  return {{"findings", List{finding}}, {"states", 0}, {"differences", List()}};
}

std::string counted(size_t number, std::string_view noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

}  // namespace

size_t Report::count(std::string_view severity) const {
  return std::ranges::count(findings, severity,
                            [](const Value& finding) { return finding.as_dict().at("severity").as_str(); });
}

std::string Report::summary() const {
  std::string text = fmt::format("{}, {}: {}, {}.", counted(minion_count, "minion"), counted(state_count, "state"),
                                 counted(count("error"), "error"), counted(count("warning"), "warning"));
  if (revision) text += fmt::format(" The changes since {} affect {}.", *revision, counted(affected.size(), "minion"));
  return text;
}

std::string name_some(const Value& minions, size_t most) {
  const Strings names = to_strings(minions);
  if (names.size() <= most) return join(names, ", ");
  return fmt::format("{} and {} more", join(std::span(names).first(most), ", "), names.size() - most);
}

Report survey_fleet(const Site& site, Dict fleet, const std::optional<std::string>& revision, size_t jobs) {
  std::optional<Revision> old;
  if (revision) old.emplace(site, *revision);
  const Strings minions = to_strings(sorted_by_key(fleet).keys());
  Report report{.minion_count = minions.size(), .revision = revision};
  Groups findings, differences;
  // A fork takes time for each page that is held, so a whole fleet's grains would make the check quadratic.
  const host::Descriptor packed(host::check(memfd_create("grains", MFD_CLOEXEC), "memfd_create"));
  std::vector<off_t> starts{0};
  for (const std::string& minion : minions) {
    const std::string grains = msgpack::dump(fleet.at(minion));
    host::write_fully(packed, grains, "memfd");
    starts.push_back(starts.back() + std::ssize(grains));
  }
  fleet.clear();
  malloc_trim(0);

  // Taken in order, so that the report does not depend on which process ends first.
  std::map<size_t, Dict> ended;
  Workers workers;
  for (size_t started = 0, taken = 0; taken < minions.size();) {
    for (; started < minions.size() && workers.running() < jobs; ++started) {
      workers.start(started, [&] {
        const std::string& minion = minions[started];
        std::string bytes(starts[started + 1] - starts[started], '\0');
        if (pread(packed.get(), bytes.data(), bytes.size(), starts[started]) < 0) fail_errno("memfd");
        const Value grains = msgpack::load(bytes);
        const Survey now = survey(site, minion, grains, old.has_value());
        return Dict{{"findings", now.findings},
                    {"states", now.state_count},
                    {"differences", old ? old->differences(site, now, minion, grains) : List()}};
      });
    }
    Workers::Finished finished = workers.collect(/*wait=*/true).value();
    ended[finished.job] = std::move(finished.result).value_or(lost_survey());
    for (; ended.contains(taken); ended.erase(taken++)) {
      const Dict& result = ended[taken];
      report.state_count += result.at("states").as_int();
      for (const Value& each : result.at("findings").as_list())
        findings.add(str(each.as_dict().at("message")), each, minions[taken]);
      for (const Value& each : result.at("differences").as_list())
        differences.add(essence_of(each.as_dict()), each, minions[taken]);
      if (result.at("differences").truthy()) report.affected.push_back(minions[taken]);
    }
  }
  report.findings = findings.all();
  std::ranges::stable_sort(report.findings, {}, [](const Value& each) {
    const Dict& finding = each.as_dict();
    return std::tuple(str(finding.at("severity")), str(finding.get("file", "")), finding.get("line", 0).as_int());
  });
  report.changes = by_minions(differences.all());
  return report;
}

}  // namespace brine::check
