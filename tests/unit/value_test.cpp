#include "value/value.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "func/registry.h"
#include "value/literal.h"

namespace brine {
namespace {

TEST(Value, ReprIsPythons) {
  EXPECT_EQ(repr(Dict{{"a", List{1, 2.0, Value()}}, {true, Value::tuple({"it's"})}}),
            "{'a': [1, 2.0, None], True: (\"it's\",)}");
  EXPECT_EQ(repr(List{1e16, 1e15, 0.0001, 0.00001, "é\n\x01"}),
            "[1e+16, 1000000000000000.0, 0.0001, 1e-05, 'é\\n\\x01']");
}

TEST(Value, CopiesAliasAndDeepCopiesDoNot) {
  const Value original = parse_literal("{'a': [1]}");
  const Value copy = deep_copy(original);
  Value(original).as_dict().at("a").as_list().emplace_back(2);
  EXPECT_EQ(repr(original), "{'a': [1, 2]}");
  EXPECT_EQ(repr(copy), "{'a': [1]}");
}

TEST(Value, AListThatContainsItselfIsBounded) {
  const Value list = List();
  list.as_list().push_back(list);
  EXPECT_EQ(repr(list), "[[...]]");
  EXPECT_THROW(deep_copy(list), Error);
  list.as_list().clear();
}

TEST(Dict, EqualNumbersAreOneKeyAtAnySize) {
  Dict dict;
  for (int i = 0; i < 100; ++i) {
    dict.set(i, "int");
    dict.set(static_cast<double>(i), "float");
    ASSERT_EQ(dict.size(), i + 1);
  }
  dict.erase(Value(0));
  EXPECT_EQ(dict.at(Value(true)), "float");
  EXPECT_THROW(dict.set(List(), 1), Error);
}

TEST(Dict, DeferredEntriesAreComputedOnceAndKeepWrites) {
  int calls = 0;
  Dict dict = Dict::deferred([&] { return ++calls, Dict{{"a", 1}, {"b", 2}}; });
  dict.set("b", 3);
  EXPECT_EQ(calls, 0);
  EXPECT_EQ(dict.at("a"), Value(1));
  EXPECT_EQ(repr(dict), "{'a': 1, 'b': 3}");
  EXPECT_EQ(calls, 1);
}

constexpr FunctionDef kFunctions[] = {
    {.name = "demo.call",
     .doc = "Takes a few arguments.",
     .params = {{"name", "Required."}, {"mode='a'", "Optional."}, {"acl=None", "Lacking.", Support::Refused}}},
    {.name = "demo.other", .doc = "Takes any.", .params = {{"*args", "Anything."}}}};

TEST(Signature, BindsByPythonsRules) {
  const Signature signature("demo.call", kFunctions[0].params);
  EXPECT_EQ(signature.bind({{"x"}, {}})["mode"], "a");
  EXPECT_EQ(signature.bind({{"x"}, {{"mode", 644}}}).text("mode"), "644");
  EXPECT_THROW(signature.bind({}), Error);
  EXPECT_THROW(signature.bind({{"x"}, {{"name", "y"}}}), Error);
  EXPECT_THROW(signature.bind({{"x"}, {{"acl", "y"}}}), Error);
}

}  // namespace
}  // namespace brine
