// The report of a state run.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "output/outputters.h"
#include "value/format.h"
#include "value/order.h"
#include "value/wrap.h"

namespace brine::output {
namespace {

constexpr size_t kValueColumn = 14;

struct Entry {
  std::string module, id, name, function;
  Value result;
  size_t count = 1;  // How many states it stands for, under `state_compress_ids`.
  size_t changed = 0;

  Value get(std::string_view key) const { return result.as_dict().get(key); }
};

std::vector<Entry> entries_in_order(const Dict& results) {
  std::vector<Entry> entries;
  entries.reserve(results.size());
  std::vector<std::pair<int64_t, const Dict::Entry*>> numbered;
  for (const Dict::Entry& each : results)
    numbered.emplace_back(each.value.is_dict() ? each.value.as_dict().get("__run_num__", 0).as_int() : 0, &each);
  std::ranges::sort(numbered);
  for (const auto& [number, each] : numbered) {
    const auto& [tag, result] = *each;
    const std::string text = str(tag);
    const Views parts = split(text, "_|-");
    if (parts.size() < 4 || !result.is_dict()) fail(Fault::Value, "The data is not the result of a state run");
    entries.push_back({.module = std::string(parts[0]),
                       .id = std::string(parts[1]),
                       .name = std::string(parts[2]),
                       .function = std::string(parts.back()),
                       .result = result,
                       .changed = result.as_dict().get("changes").truthy()});
  }
  return entries;
}

// Folds the `names` of one ID that had the same result into one entry.
std::vector<Entry> compressed(std::vector<Entry> entries) {
  std::vector<Entry> groups;
  Dict positions;
  for (Entry& entry : entries) {
    entry.result = Dict(entry.result.as_dict());
    const Value key = Value::tuple({entry.module, entry.id, entry.get("__sls__"), entry.get("result")});
    const auto position = static_cast<size_t>(positions.ensure(key, groups.size()).as_int());
    if (position == groups.size()) {
      groups.push_back(std::move(entry));
      continue;
    }
    Entry& group = groups[position];
    group.result.as_dict().set("duration", std::round((group.result.as_dict().get("duration", 0).as_float() +
                                                       entry.result.as_dict().get("duration", 0).as_float()) *
                                                      1000) /
                                               1000);
    if (entry.changed && !group.get("changes").as_dict().contains("compressed changes")) {
      group.result.as_dict().set(
          "changes", Dict{{"compressed changes", group.changed ? Dict{{group.name, group.get("changes")}} : Dict()}});
    }
    if (entry.changed)
      group.get("changes").as_dict().at("compressed changes").as_dict().set(entry.name, entry.get("changes"));
    group.changed += entry.changed;
    ++group.count;
  }
  for (Entry& group : groups) {
    if (group.count == 1) continue;
    group.name = fmt::format("state_compressed_{}_{}_{}", group.get("__sls__"), group.id, group.get("result"));
    group.id = fmt::format("{} ({})", group.id, group.count);
  }
  return groups;
}

struct Totals {
  size_t succeeded = 0, failed = 0, pending = 0, changed = 0, warned = 0;
  double serial_time = 0, longest_parallel_time = 0;

  void add(const Entry& entry) {
    const Value result = entry.get("result");
    (result.is_none() ? pending : result.truthy() ? succeeded : failed) += entry.count;
    changed += entry.changed;
    const double time = entry.result.as_dict().get("duration", 0).as_float();
    if (entry.result.as_dict().contains("__parallel__")) {
      longest_parallel_time = std::max(longest_parallel_time, time);
    } else {
      serial_time += time;
    }
  }
};

class Report {
 public:
  explicit Report(const Dict& options)
      : options_(options),
        palette_(options),
        mode_(ascii_lower(str(options.get("state_output", "full")))),
        shows_times_(options.get("state_output_profile", true).truthy()) {}

  std::string of(const std::string& minion, const Value& data) {
    if (data.is_list()) {
      heading_color_ = "LIGHT_RED";
      out_ += "    " + palette_.paint(heading_color_, "Data failed to compile:") + '\n';
      for (const Value& error : data.as_list()) line(heading_color_, "----------\n    " + palette_.defused(str(error)));
    } else if (data.is_dict()) {
      std::vector<Entry> entries = entries_in_order(data.as_dict());
      if (options_.get("state_compress_ids").truthy()) entries = compressed(std::move(entries));
      constexpr size_t kUsualLength = 256;
      out_.reserve(entries.size() * kUsualLength);
      for (Entry& entry : entries) add(entry);
      add_summary(minion);
    } else {
      const std::string text = data.is_none() ? "" : palette_.defused(str(data));
      for (const std::string_view each : split_lines(text)) line("GREEN", fmt::format("    {}", each));
      heading_color_ = "CYAN";
    }
    return std::move(out_.insert(0, palette_.paint(heading_color_, palette_.defused(minion) + ':') + '\n'));
  }

 private:
  void line(std::string_view color, std::string_view text) {
    out_.append(palette_[color]).append(text).append(palette_["ENDC"]) += '\n';
  }

  bool is_listed(std::string_view option, const Value& result) const {
    const std::string listed = join(to_strings(options_.get(option)), ",");
    return std::ranges::count(split(listed, ","), str(result)) > 0;
  }

  void add(Entry& entry) {
    totals_.add(entry);
    const Value result = entry.get("result");
    const bool is_clean = result.truthy() && !entry.changed;
    if (is_clean && (options_.get("state_output_diff").truthy() || !options_.get("state_verbose", true).truthy()))
      return;
    const std::string_view color = result.is_none()   ? "LIGHT_YELLOW"
                                   : !result.truthy() ? "RED"
                                   : entry.changed    ? "CYAN"
                                                      : "GREEN";
    if (!result.truthy()) heading_color_ = color;
    if (mode_.ends_with("_id")) entry.name = entry.id;

    const bool filters = mode_.starts_with("filter");
    if (mode_.starts_with("terse") || (mode_.starts_with("mixed") && !result.is_false()) ||
        (mode_.starts_with("changes") && is_clean) || (filters && is_listed("state_output_terse", result))) {
      add_terse(entry, color);
    } else if (!filters || !is_listed("state_output_exclude", result)) {
      add_full(entry, color);
    }
  }

  void add_terse(const Entry& entry, std::string_view color) {
    const Value result = entry.get("result");
    const std::string_view word = result.is_none()   ? "Differs"
                                  : !result.truthy() ? "Failed"
                                  : entry.changed    ? "Changed"
                                                     : "Clean";
    const bool shows_time = shows_times_ && entry.result.as_dict().contains("start_time");
    const std::string name = palette_.defused(entry.name);
    const Value tabular = options_.get("state_tabular");
    if (tabular.is_str()) {
      out_ += brace_format(
                  tabular.as_str(),
                  List{palette_[color], name, entry.module, entry.function, word, palette_["ENDC"], entry.result}, {}) +
              '\n';
      return;
    }
    if (entry.result.as_dict().contains("warnings")) {
      out_ += palette_.paint("LIGHT_RED", "Warnings:\n" + join(to_strings(entry.get("warnings")), "\n")) +
              (tabular.is_true() ? "\n" : "");
    }
    if (tabular.is_true()) {
      const std::string time =
          shows_time ? fmt::format("{} [{:>7} ms] ", entry.get("start_time"), str(entry.get("duration"))) : "";
      return line(color,
                  fmt::format("{}{:>10}.{:<10} {:7}   Name: {}", time, entry.module, entry.function, word, name));
    }
    const std::string time =
        shows_time ? fmt::format(" - Started: {} - Duration: {} ms", entry.get("start_time"), entry.get("duration"))
                   : "";
    out_ += ' ';
    line(color,
         fmt::format(" Name: {} - Function: {}.{} - Result: {}{}", name, entry.module, entry.function, word, time));
  }

  void add_full(const Entry& entry, std::string_view color) {
    const auto field = [&](std::string_view label, std::string_view value) {
      out_ += "    ";
      line(color, std::string(8 - label.size(), ' ').append(label).append(": ").append(palette_.defused(value)));
    };
    const std::string margin = '\n' + std::string(kValueColumn, ' ');
    line(color, "----------");
    field("ID", entry.id);
    field("Function", entry.module + '.' + entry.function);
    if (entry.name != entry.id) field("Name", entry.name);
    field("Result", str(entry.get("result")));
    field("Comment", replace_all(trim(str(entry.get("comment"))), "\n", margin));
    if (shows_times_ && entry.result.as_dict().contains("start_time")) {
      field("Started", str(entry.get("start_time")));
      field("Duration", str(entry.get("duration")) + " ms");
    }
    line(color,
         fmt::format("     Changes:   {}", entry.changed ? trim_right(describe_changes(entry.get("changes"))) : ""));
    if (!entry.result.as_dict().contains("warnings")) return;
    ++totals_.warned;
    out_ += "   ";
    line("LIGHT_RED",
         " Warnings: " +
             join(text::wrap(join(to_strings(entry.get("warnings")), " "), {.width = 80 - kValueColumn}), margin));
  }

  // A step of an orchestration has the reports of its minions for changes.
  std::string describe_changes(const Value& changes) const {
    std::string text = "\n";
    if (!changes.is_dict() || changes.as_dict().get("out") != "highstate" || !changes.as_dict().get("ret").is_dict()) {
      append_nested(text, changes, palette_, kValueColumn, false);
      return text;
    }
    for (const auto& [minion, results] : changes.as_dict().find("ret")->as_dict()) {
      const std::string report = Report(options_).of(str(minion), results);
      for (const std::string_view each : split_lines(report)) text.append(kValueColumn, ' ').append(each) += '\n';
    }
    return text;
  }

  void add_summary(const std::string& minion) {
    const size_t all = totals_.succeeded + totals_.failed + totals_.pending;
    const size_t largest = std::max({totals_.succeeded, totals_.failed, totals_.pending, totals_.warned});
    const size_t width = std::string_view("Succeeded: ").size() + (all == 0 ? 0 : std::to_string(largest).size());
    const auto count = [&](std::string_view label, const Value& number) {
      return fmt::format("{}: {:>{}}", label, str(number), width - label.size() - 2);
    };
    const std::string rule(width, '-');
    line("CYAN", fmt::format("\nSummary for {}\n{}", minion, rule));

    Strings notes;
    if (totals_.pending > 0)
      notes.push_back(palette_.paint("LIGHT_YELLOW", fmt::format("unchanged={}", totals_.pending)));
    if (totals_.changed > 0) notes.push_back(palette_.paint("GREEN", fmt::format("changed={}", totals_.changed)));
    out_ += palette_.paint("GREEN", count("Succeeded", all - totals_.failed));
    out_ += notes.empty() ? "\n" : " (" + join(notes, ", ") + ")\n";
    const std::string_view failure_color = totals_.failed > 0 ? "RED" : "CYAN";
    line(failure_color, count("Failed", totals_.failed));
    if (options_.get("state_output_pct").truthy() && all > 0) {
      const auto percent = [&](size_t part) {
        return std::round(1e4 * static_cast<double>(part) / static_cast<double>(all)) / 100;
      };
      line("GREEN", count("Success %", percent(all - totals_.failed)));
      line(failure_color, count("Failure %", percent(totals_.failed)));
    }
    if (totals_.warned > 0) line("LIGHT_RED", count("Warnings", totals_.warned));
    line("CYAN", fmt::format("{}\nTotal states run: {:>{}}", rule, all, width - 7));
    if (!shows_times_) return;
    const double time = totals_.serial_time + totals_.longest_parallel_time;
    line("CYAN", fmt::format("Total run time: {:>{}.3f} {}", time > 999 ? time / 1000 : time, width - 5,
                             time > 999 ? "s" : "ms"));
  }

  const Dict& options_;
  Palette palette_;
  std::string mode_;
  bool shows_times_;
  std::string_view heading_color_ = "GREEN";
  Totals totals_;
  std::string out_;
};

}  // namespace

std::string highstate(const Request& request) {
  std::string out;
  for (const auto& [minion, data] : request.data.as_dict())
    out = std::move(out) + Report(request.options).of(str(minion), data);
  return out;
}

}  // namespace brine::output
