#include "states/file/accumulators.h"

#include <algorithm>
#include <set>

#include "states/file/common.h"
#include "value/order.h"

namespace brine::file {
namespace {

struct Accumulators {
  Dict by_file;
  std::set<std::tuple<std::string, std::string, std::string>> readers;  // File, accumulator and the reader's state ID.
};

// Only memory changes, and a dry run needs the text as much as a real one, so this is all done while planning.
Plan plan_accumulated(Context& context, const Args& args) {
  const std::string name = name_of(args, "file.accumulated");
  const std::string filename = path_argument(args, "filename");
  if (args["text"].is_none()) refuse("text", "No text supplied for accumulator");
  auto& all = context.memo.get<Accumulators>();
  bool has_reader = false;
  for (const std::string_view kind : {"require", "watch"}) {
    for (const Value& reader : context.state->dependants(kind)) {
      has_reader = has_reader || reader.as_dict().get("state") == "file";
      all.readers.emplace(filename, name, str(reader.as_dict().get("__id__")));
    }
  }
  const Dict& low = context.state->low();
  if (!has_reader) return failed("Orphaned accumulator {} in {}:{}", name, low.get("__sls__"), low.get("__id__"));

  List& items = all.by_file.ensure(filename, Dict()).as_dict().ensure(name, List()).as_list();
  const size_t old_size = items.size();
  for (const Value& item : listify(args["text"])) {
    if (!std::ranges::contains(items, item)) items.push_back(item);
  }
  return items.size() == old_size ? ok("") : ok("Accumulator {} for file {} was charged by text", name, filename);
}

constexpr StateDef kStates[] = {
    {"file.accumulated",
     "Gather text for a file.managed template or a file.blockreplace, which must depend on this state.",
     {{"name", "The accumulator's name."},
      {"filename", "The file that the text is for."},
      {"text", "One item, or a list of them."},
      kStrayKeys},
     plan_accumulated},
};

}  // namespace

Value accumulated_for(const Context& context, std::string_view path) {
  return context.memo.get<Accumulators>().by_file.get(path);
}

Strings accumulated_lines(const Context& context, std::string_view path) {
  const Value accumulators = accumulated_for(context, path);
  if (accumulators.is_none()) return {};
  const std::string id = str(context.state->low().get("__id__"));
  Strings own, every;
  for (const auto& [name, items] : accumulators.as_dict()) {
    const bool is_own = context.memo.get<Accumulators>().readers.contains({std::string(path), str(name), id});
    for (const Value& item : items.as_list()) (is_own ? own : every).push_back(str(item));
  }
  return own.empty() ? every : own;
}

void add_accumulated_state(Registry& registry) { registry.add(kStates); }

}  // namespace brine::file
