#include "codec/yaml_outline.h"

#include "codec/yaml_events.h"

namespace brine::yaml {
namespace {

Outline read_node(Events& events) {
  Outline node;
  node.offset = events.offset();
  const yaml_event_type_t type = events.current().type;
  if (type == YAML_SCALAR_EVENT && events.current().data.scalar.plain_implicit) node.plain = events.scalar();
  while (type == YAML_SEQUENCE_START_EVENT && events.next() != YAML_SEQUENCE_END_EVENT) {
    node.children.push_back(read_node(events));
  }
  while (type == YAML_MAPPING_START_EVENT && events.next() != YAML_MAPPING_END_EVENT) {
    std::string key(events.current().type == YAML_SCALAR_EVENT ? events.scalar() : "");
    const size_t offset = read_node(events).offset;
    events.next();
    Outline& entry = node.children.emplace_back(read_node(events));
    entry.key = std::move(key);
    entry.offset = offset;
  }
  return node;
}

}  // namespace

Outline Outline::of(std::string_view text) {
  Events events(text);
  events.next();
  if (events.next() == YAML_STREAM_END_EVENT) return {};
  events.next();
  return read_node(events);
}

const Outline* Outline::child(const std::string& wanted) const {
  if (by_key_.empty()) {
    for (size_t i = 0; i < children.size(); ++i) by_key_.emplace(children[i].key, i);
  }
  const auto found = by_key_.find(wanted);
  return found == by_key_.end() ? nullptr : &children[found->second];
}

}  // namespace brine::yaml
