#pragma once

#include "func/params.h"

namespace brine {

// What the earlier states of a dry run would have made of the user that a user.present names. Ids and hashes cannot be
// foreseen, so it goes by what those states asked for.
class ForeseenUser {
 public:
  explicit ForeseenUser(const Args& args);

  bool exists() const { return record_ && record_->is_dict(); }
  bool is_deleted() const { return record_ && record_->is_none(); }
  bool has_its_groups() const { return is_settled("groups") && is_settled("optional_groups"); }
  // From the differences between the state and the machine as it is.
  Dict still_to_do(Dict differences) const;
  // Notes what this state asks for.
  void foresee(bool is_new) const;

 private:
  Value earlier(std::string_view parameter) const { return exists() ? record_->as_dict().get(parameter) : Value(); }
  bool is_settled(std::string_view parameter) const;

  const Args& args_;
  const Value* record_;
};

}  // namespace brine
