#include "sls/chunk.h"

#include <algorithm>

#include "value/order.h"

namespace brine {
namespace {

void add_chunks_for_names(std::vector<Chunk>& chunks, const Dict& shared, const List& names, const Value& function) {
  Dict positions;  // A name that is listed twice runs once.
  for (const Value& entry : names) {
    const Dict::Entry* with_arguments = argument_of(entry);
    const Value name = with_arguments ? with_arguments->key : entry;
    const Value* earlier = positions.find(repr(name));
    if (earlier && !with_arguments) continue;
    Dict low = shared;
    low.set("name", name);
    for (const Value& argument : with_arguments ? listify(with_arguments->value) : List()) {
      if (argument.is_dict()) low.update(argument.as_dict());
    }
    low.set("name_order", positions.size() + 1);
    low.set("fun", function);
    Chunk chunk(std::move(low));
    if (earlier && chunks[earlier->as_int()].tag == chunk.tag) {
      chunks[earlier->as_int()] = std::move(chunk);
    } else {
      positions.set(earlier ? Value(positions.size()) : Value(repr(name)), chunks.size());
      chunks.push_back(std::move(chunk));
    }
  }
}

void add_chunks(std::vector<Chunk>& chunks, const Value& id, const Dict& body, const Value& module, const List& items) {
  const Partition dotted = partition(module.is_str() ? module.as_str() : "", ".");
  Value function = dotted.after;
  Dict low;
  low.reserve(items.size() + 6);
  low.set("state", dotted.found ? Value(dotted.before) : module);
  low.set("name", id);
  for (const std::string_view key : {"__sls__", "__env__", "__sls_included_from__"}) {
    if (const Value* value = body.find(key)) low.set(key, *value);
  }
  low.set("__id__", id);
  List names;
  for (const Value& item : items) {
    if (item.is_str()) function = item;
    if (!item.is_dict()) continue;
    for (const auto& [key, value] : item.as_dict()) {
      if (key == "names") {
        std::ranges::copy(listify(value), std::back_inserter(names));
      } else if (key != "state") {
        low.set(key, key == "name" && !value.is_str() ? id : value);
      }
    }
  }
  if (!names.empty()) return add_chunks_for_names(chunks, low, names, function);
  low.set("fun", function);
  chunks.emplace_back(std::move(low));
}

}  // namespace

Chunk::Chunk(Dict data) : value(std::move(data)), module(str(low().get("state"))), tag(module) {
  for (const std::string_view key : {"__id__", "name", "fun"}) {
    tag += "_|-";
    append_str(tag, low().get(key));
  }
}

std::vector<Chunk> to_chunks(HighData& high) {
  std::vector<Chunk> chunks;
  chunks.reserve(high.states.size());
  for (const auto& [id, body] : high.states) {
    if (is_bookkeeping(id)) continue;
    for (const auto& [module, items] : body.as_dict()) {
      if (!is_bookkeeping(module)) add_chunks(chunks, id, body.as_dict(), module, items.as_list());
    }
  }
  return chunks;
}

}  // namespace brine
