#include "check/revision.h"

#include <algorithm>

#include "base/binary.h"
#include "base/digest.h"
#include "base/secrets.h"
#include "host/path.h"
#include "host/process.h"
#include "modules/file/body.h"
#include "value/order.h"

namespace brine::check {
namespace {

// With an index of its own, so that the repository is only read.
host::Finished git(const std::string& folder, Strings words, const std::string& index = "") {
  words.insert(words.begin(), {"git", "-C", folder});
  host::Command command{.argv = std::move(words)};
  if (!index.empty()) command.env["GIT_INDEX_FILE"] = index;
  return host::run(command);
}

// A random password or a time stamp would otherwise count as a change to every minion.
void blank_unsteady_lines(Dict& texts, const Dict& again) {
  for (auto& [name, text] : texts) {
    const Value other = again.get(name, text);
    if (other == text) continue;
    Views lines = file::lines_with_ends(text.as_str());
    const Views others = file::lines_with_ends(other.as_str());
    if (lines.size() != others.size()) continue;
    for (size_t i = 0; i < lines.size(); ++i) {
      if (lines[i] != others[i]) lines[i] = "(a line that is different in each render)\n";
    }
    text = Value::bytes(join(lines, ""));
  }
}

void steady(Survey& survey, const Survey& again) {
  blank_unsteady_lines(survey.states, again.states);
  blank_unsteady_lines(survey.files, again.files);
}

std::string printable(const Value& text) {
  if (text.is_none()) return "";
  return looks_binary(text.as_str()) ? fmt::format("binary, sha256 {}\n", hex_digest("sha256", text.as_str()))
                                     : std::string(text.as_str());
}

void compare(std::string_view kind, const Dict& before, const Dict& after, List& differences) {
  Dict names = after;
  names.update(before);
  for (const Value& name : names.keys()) {
    const Value old_text = before.get(name), new_text = after.get(name);
    if (old_text == new_text) continue;
    const std::string diff = file::diff_texts(printable(old_text), printable(new_text));
    differences.emplace_back(Dict{{"kind", kind},
                                  {"name", name},
                                  {"change", old_text.is_none()   ? "added"
                                             : new_text.is_none() ? "removed"
                                                                  : "changed"},
                                  {"diff", for_output(diff.substr(std::min(diff.find("@@"), diff.size())))}});
  }
}

}  // namespace

Revision::Revision(const Site& current, const std::string& name) : site_(current) {
  const Dict& options = current.master_options ? *current.master_options : current.minion_options;
  for (const std::string_view key : {"file_roots", "pillar_roots"}) {
    for (const auto& [saltenv, roots] : options.at(key).as_dict()) {
      for (const std::string& root : to_strings(roots)) {
        const host::Finished top = git(root, {"rev-parse", "--show-toplevel"});
        if (top.status == 0) check_out(std::string(trim_right(top.out, "\n")), name);
      }
    }
  }
  if (copies_.empty()) fail(Fault::Config, "No file root or pillar root is in a git repository that has '{}'", name);
  site_.minion_options = relocated(site_.minion_options).as_dict();
  if (site_.master_options) site_.master_options = relocated(*site_.master_options).as_dict();
}

void Revision::check_out(const std::string& repository, const std::string& name) {
  if (copies_.contains(repository)) return;
  const host::Finished commit = git(repository, {"rev-parse", "--verify", "--end-of-options", name + "^{commit}"});
  if (commit.status != 0) return;
  const std::string copy = fmt::format("{}/{}.tree", folder_.path(), copies_.size()), index = copy + ".index";
  for (const Strings& words : {Strings{"read-tree", std::string(trim(commit.out))},
                               Strings{"checkout-index", "--all", "--prefix=" + copy + '/'}}) {
    if (const host::Finished done = git(repository, words, index); done.status != 0)
      fail(Fault::Command, "Cannot read '{}' from {}: {}", name, repository, trim(done.err));
  }
  copies_[repository] = copy;
}

Value Revision::relocated(const Value& option) const {
  if (option.is_dict()) {
    Dict entries = option.as_dict();
    for (auto& [key, value] : entries) value = relocated(value);
    return entries;
  }
  if (option.is_list()) {
    List items = option.as_list();
    for (Value& item : items) item = relocated(item);
    return items;
  }
  if (!option.is_str() || !path::is_absolute(option.as_str())) return option;
  const std::string real = path::resolve(str(option));
  // The innermost repository sorts last.
  for (auto entry = copies_.rbegin(); entry != copies_.rend(); ++entry) {
    if (path::is_within(real, entry->first)) return entry->second + real.substr(entry->first.size());
  }
  return option;
}

Survey Revision::old_survey(const std::string& minion, const Value& grains) const {
  Survey old = survey(site_, minion, grains, true);
  // Templates can write their own path.
  for (Dict* texts : {&old.states, &old.files}) {
    for (auto& [name, text] : *texts) {
      for (const auto& [repository, copy] : copies_) text = Value::bytes(replace_all(text.as_str(), copy, repository));
    }
  }
  return old;
}

List Revision::differences(const Site& current, const Survey& now, const std::string& minion,
                           const Value& grains) const {
  Survey before = old_survey(minion, grains), after = now;
  if (Value(before.states) == Value(after.states) && Value(before.files) == Value(after.files)) return {};
  steady(before, old_survey(minion, grains));
  steady(after, survey(current, minion, grains, true));
  List found;
  compare("state", before.states, after.states, found);
  compare("file", before.files, after.files, found);
  return found;
}

}  // namespace brine::check
