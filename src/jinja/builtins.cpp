#include "jinja/builtins.h"

#include <unordered_map>

#include "base/error.h"
#include "jinja/frame.h"
#include "jinja/jinja.h"
#include "jinja/session.h"
#include "value/methods.h"

namespace brine::jinja {
namespace {

class Index {
 public:
  Index(std::initializer_list<std::span<const Filter>> tables) {
    for (const std::span<const Filter> table : tables) {
      for (const Filter& filter : table) by_name_.emplace(filter.prototype.name(), &filter);
    }
  }

  const Filter* find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

 private:
  std::unordered_map<std::string_view, const Filter*> by_name_;
};

}  // namespace

Context& TemplateCall::context() const { return frame.session().context(); }
bool TemplateCall::autoescape() const { return frame.autoescape(); }
Value TemplateCall::undefined(std::string_view message) const { return frame.undefined(message); }

const Filter* find_filter(std::string_view name) {
  static const Index index{text_filters(),       html_filters(),       number_filters(),  sequence_filters(),
                           collection_filters(), serializer_filters(), network_filters(), system_filters()};
  return index.find(name);
}

const Filter* find_test(std::string_view name) {
  static const Index index{tests()};
  return index.find(name);
}

const Filter* find_global(std::string_view name) {
  static const Index index{globals()};
  return index.find(name);
}

void build_tables() {
  for (const auto find : {find_filter, find_test, find_global}) find("");
  MethodFamily::named("");
}

const Filter& require_builtin(const Value& name, bool is_test) {
  const Filter* found = is_test ? find_test(name.as_str()) : find_filter(name.as_str());
  if (!found) fail(Fault::TemplateRuntime, "No {} named '{}' found.", is_test ? "test" : "filter", name);
  return *found;
}

}  // namespace brine::jinja
