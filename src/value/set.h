#pragma once

#include "value/value.h"

namespace brine {

// Python's set. Where Python's order changes from run to run, this keeps the order of insertion.
class Set final : public Object {
 public:
  explicit Set(const Value& iterable);

  void add(const Value& element) { members_.set(element, {}); }
  bool remove(const Value& element) { return members_.take(element).has_value(); }
  void assign(const Set& other) { members_ = other.members_; }
  size_t size() const { return members_.size(); }
  bool is_subset_of(const Set& other) const;

  // Each gives a new set, and takes any two iterables.
  static Value union_of(const Value& left, const Value& right);
  static Value intersection(const Value& left, const Value& right);
  static Value difference(const Value& left, const Value& right);
  static Value symmetric_difference(const Value& left, const Value& right);

  std::string_view type_name() const override { return "set"; }
  std::string repr() const override;
  bool truthy() const override { return !members_.empty(); }
  bool equals(const Value& other) const override;
  size_t hash() const override;
  std::optional<List> elements() const override;
  bool contains(const Value& element) const override { return members_.contains(element); }

 private:
  Dict members_;
};

}  // namespace brine
