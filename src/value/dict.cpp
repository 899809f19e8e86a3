#include <bit>

#include "base/error.h"
#include "value/value.h"

namespace brine {
namespace {

constexpr size_t kMostUnindexed = 12;  // Enough for a usual state and its result.

uint64_t bit_for(std::string_view key) {
  return uint64_t{1} << (key.empty() ? 0 : (key.size() * 11 + key.front() * 5 + key.back()) % 64);
}

// The bits of a slot that its position leaves free hold more of the hash, so that a collision fetches no key from
// memory.
uint32_t tag_of(size_t hash, size_t mask) { return hash & ~mask; }

class WholeSupplier : public Dict::Supplier {
 public:
  explicit WholeSupplier(std::function<Dict()> compute) : compute_(std::move(compute)) {}

  std::optional<Value> one(const Value& key) override {
    const Value* found = computed().find(key);
    return found ? std::optional(*found) : std::nullopt;
  }
  Dict all() override { return computed(); }

 private:
  const Dict& computed() {
    if (!entries_) entries_ = compute_();
    return *entries_;
  }

  std::function<Dict()> compute_;
  std::optional<Dict> entries_;
};

}  // namespace

Dict::Dict(std::initializer_list<Entry> entries) {
  entries_.reserve(entries.size());
  for (const Entry& entry : entries) set(entry.key, entry.value);
}

Dict Dict::deferred(std::function<Dict()> compute) { return Dict(std::make_shared<WholeSupplier>(std::move(compute))); }

// Inlined, as passing the key on through memory would stall the processor for longer than the search takes.
[[gnu::always_inline]] inline Dict::Entry* Dict::find_held(Key key) const {
  const bool is_text = !key.value_ || key.value_->is_str();
  const std::string_view text = key.value_ && is_text ? key.value_->as_str() : key.text_;
  if (is_text && !(text_keys_ & bit_for(text))) return nullptr;
  const auto matches = [&](const Entry& entry) { return is_text ? entry.key == text : entry.key == *key.value_; };
  if (index_.empty()) {
    for (Entry& entry : entries_) {
      if (matches(entry)) return &entry;
    }
    return nullptr;
  }
  const size_t mask = index_.size() - 1;
  const size_t hash = key.value_ ? key.value_->hash() : std::hash<std::string_view>()(text);
  for (size_t slot = hash & mask; index_[slot] != 0; slot = (slot + 1) & mask) {
    if (tag_of(index_[slot], mask) != tag_of(hash, mask)) continue;
    if (Entry& entry = entries_[(index_[slot] & mask) - 1]; matches(entry)) return &entry;
  }
  return nullptr;
}

Value* Dict::find(Key key) const {
  if (key.value_ && key.value_->kind() >= Kind::Tuple) key.value_->hash();  // Rejects what cannot be a key.
  if (Entry* entry = find_held(key)) return &entry->value;
  if (!supplier_) return nullptr;
  Value wanted = key.value_ ? *key.value_ : Value(key.text_);
  std::optional<Value> supplied = std::shared_ptr(supplier_)->one(wanted);
  if (Entry* entry = find_held(key)) return &entry->value;  // The supplier may have read this dict itself.
  return supplied ? &append(std::move(wanted), std::move(*supplied)).value : nullptr;
}

[[gnu::flatten]] Value Dict::get(Key key, const Value& fallback) const {
  const Value* found = find(key);
  return found ? *found : fallback;
}

Value Dict::at(Key key) const {
  const Value* found = find(key);
  if (!found) fail(Fault::Key, "{}", repr(key.value_ ? *key.value_ : Value(key.text_)));
  return *found;
}

void Dict::set(Value key, Value value) {
  if (key.kind() >= Kind::Tuple) key.hash();
  if (Entry* entry = find_held(key)) {
    entry->value = std::move(value);
  } else {
    append(std::move(key), std::move(value));
  }
}

Value& Dict::ensure(Value key, Value initial) {
  Value* found = find(key);
  return found ? *found : append(std::move(key), std::move(initial)).value;
}

void Dict::update(const Dict& other) {
  for (const auto& [key, value] : other) set(key, value);
}

std::optional<Value> Dict::take(Key key) {
  if (supplier_) supply_all();
  Entry* entry = find_held(key);
  if (!entry) return std::nullopt;
  Value value = std::move(entry->value);
  entries_.erase(entries_.begin() + (entry - entries_.data()));
  rebuild_index();
  return value;
}

List Dict::keys() const {
  List all;
  all.reserve(size());
  for (const Entry& entry : *this) all.push_back(entry.key);
  return all;
}

void Dict::supply_all() const {
  Dict whole = std::shared_ptr(supplier_)->all();
  for (const auto& [key, value] : entries_) whole.set(key, value);
  entries_ = std::move(whole.entries());
  index_ = std::move(whole.index_);
  text_keys_ = whole.text_keys_;
  supplier_.reset();
}

Dict::Entry& Dict::append(Value key, Value value) const {
  if (key.is_str()) text_keys_ |= bit_for(key.as_str());
  entries_.push_back({std::move(key), std::move(value)});
  if (entries_.size() * 2 > index_.size()) {
    rebuild_index();
  } else {
    index_entry(entries_.size() - 1);
  }
  return entries_.back();
}

void Dict::index_entry(size_t position) const {
  const size_t mask = index_.size() - 1;
  const size_t hash = entries_[position].key.hash();
  size_t slot = hash & mask;
  while (index_[slot] != 0) slot = (slot + 1) & mask;
  index_[slot] = tag_of(hash, mask) | (position + 1);
}

void Dict::rebuild_index() const {
  if (entries_.size() <= kMostUnindexed) return index_.clear();
  index_.assign(std::bit_ceil(entries_.size() * 3), 0);
  for (size_t position = 0; position < entries_.size(); ++position) index_entry(position);
}

}  // namespace brine
