#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "base/strings.h"
#include "codec/json.h"
#include "codec/yaml.h"
#include "value/literal.h"

namespace brine {
namespace {

using Case = std::pair<std::string_view, std::string_view>;

std::string error_from(const std::string& text) {
  try {
    yaml::load(Rendered::verbatim(make_source("t.sls", text)));
  } catch (const Error& error) {
    return error.describe();
  }
  return "no error";
}

TEST(Yaml, ReadsScalarsInSaltsDialect) {
  constexpr Case kCases[] = {{"0644", "644"},
                             {"089", "'089'"},
                             {"0x1F", "31"},
                             {"0b11", "3"},
                             {"-010", "-8"},
                             {"000", "0"},
                             {"7_1", "71"},
                             {"2222:22", "133342"},
                             {"80:80", "'80:80'"},
                             {"1.10", "1.1"},
                             {"1e3", "'1e3'"},
                             {"1.0e+3", "1000.0"},
                             {".5", "0.5"},
                             {"-.5", "'-.5'"},
                             {"1.2.3", "'1.2.3'"},
                             {"-.inf", "-inf"},
                             {"NO", "False"},
                             {"nO", "'nO'"},
                             {"y", "'y'"},
                             {"~", "None"},
                             {"None", "'None'"},
                             {"2024-01-02", "'2024-01-02'"},
                             {"!!str 5", "'5'"},
                             {"! 'yes'", "True"},
                             {"!!float '1 '", "1.0"},
                             {"!!binary aGk", "b'hi'"},
                             {"123456789012345678901234", "123456789012345678901234"}};
  for (const auto& [text, expected] : kCases) EXPECT_EQ(repr(yaml::load(text)), expected) << text;
}

TEST(Yaml, MergeKeysComeFirstAndYieldToOwnKeys) {
  EXPECT_EQ(repr(yaml::load("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}").as_dict().at("c")),
            "{'y': 1, 'z': 2, 'x': 3}");
}

TEST(Yaml, TakesSomeTextsThatSaltRefuses) {
  constexpr Case kCases[] = {{"[=, <<, 0b_, 00_]", "['=', '<<', '0b_', 0]"},
                             {"[&a 1, &a 2, *a]", "[1, 2, 2]"},
                             {"{<<: {a: 1}, <<: {a: 2}}", "{'a': 2}"}};
  for (const auto& [text, expected] : kCases) EXPECT_EQ(repr(yaml::load(text)), expected) << text;
}

TEST(Yaml, ErrorsNameTheLineAndColumn) {
  constexpr Case kCases[] = {{"é: 1\né: 2\n", "found conflicting ID 'é'\n  at t.sls:2:1"},
                             {"\xEF\xBB\xBF"
                              "a:\r\n\tb: 1\r\n",
                              "Illegal tab character\n  at t.sls:2:1"},
                             {"a: 'open\nb: 2\n", "at t.sls:1:4"},
                             {"a: *.conf\n", "quote a value that starts with * or &\n  at t.sls:1:4"},
                             {"a: {{ b }}\n", "double curly braces\n  at t.sls:1:5"},
                             {"a: !!python/object/apply:os.system [ls]\n", "could not determine a constructor"},
                             {"a: !!binary aG-k\n", "not a valid !!binary\n  at t.sls:1:4"},
                             {"a: 1\n---\nb: 2\n", "single document"}};
  for (const auto& [text, expected] : kCases) EXPECT_PRED2(contains, error_from(std::string(text)), expected);
}

TEST(Yaml, RefusesRunawayNestingAndAliases) {
  EXPECT_PRED2(contains, error_from(std::string(100000, '[')), "nested more than 500");
  std::string laughs = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 40; ++i) laughs += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_PRED2(contains, error_from(laughs), "aliases expand to more than");
  EXPECT_THROW(json::load(std::string(100000, '[')), Error);
}

TEST(Yaml, ReadsCommandLineWordsAsSaltDoes) {
  constexpr Case kCases[] = {
      {"1", "1"},       {"1_000", "'1_000'"}, {"None", "None"}, {"a: b", "'a: b'"}, {"{a: b}", "{'a': 'b'}"},
      {"- a", "'- a'"}, {"a # b", "'a # b'"}, {"*", "'*'"},     {"'1'", "'1'"},     {"|", "'|'"},
      {"", "''"}};
  for (const auto& [word, expected] : kCases) EXPECT_EQ(repr(yaml::load_argument(word)), expected) << word;
}

TEST(Yaml, SortsKeysOnlyOfPlainDicts) {
  const Value data = parse_literal("{'z': '1', 'a': [None, 1e+20]}");
  EXPECT_EQ(yaml::dump(data, {.flow = yaml::Flow::Always}), "{a: [null, 1.0e+20], z: '1'}\n");
  data.as_dict().set_ordered(true);
  EXPECT_EQ(yaml::dump(data), "z: '1'\na:\n- null\n- 1.0e+20\n");
}

TEST(Json, FollowsPythonsModule) {
  const Value data =
      json::load(R"({"é": [1.0, 1e2, -Infinity, 99999999999999999999], "b": "\ud83d\ude00\u0001", "c": {}})");
  EXPECT_EQ(json::dump(data, {.sort_keys = true, .ensure_ascii = true}),
            R"({"b": "\ud83d\ude00\u0001", "c": {}, "\u00e9": [1.0, 100.0, -Infinity, 99999999999999999999]})");
  EXPECT_EQ(json::dump(parse_literal("{1: [True], None: []}"), {.indent = " "}),
            "{\n \"1\": [\n  true\n ],\n \"null\": []\n}");
}

std::string random_text(std::mt19937& random) {
  constexpr std::string_view kPieces[] = {"a", "no", "0", "1.5", ":", " ",  "\n", "#",  "'",   "\"",         "\\",
                                          "é", "-",  "~", "[",   "{", "\t", "*",  "<<", "0x1", "2001-01-01", "😀"};
  std::string text;
  for (auto count = random() % 4; count > 0; --count) text += kPieces[random() % std::size(kPieces)];
  return text;
}

Value random_value(std::mt19937& random, int depth) {
  switch (random() % (depth > 3 ? 5 : 7)) {
    case 0: return {};
    case 1: return random() % 2 == 0;
    case 2: return static_cast<int64_t>(random()) - 2'000'000'000;
    case 3: return std::ldexp(static_cast<double>(random()), static_cast<int>(random() % 200) - 100);
    case 4: return random_text(random);
    case 5: {
      List items(random() % 4);
      for (Value& item : items) item = random_value(random, depth + 1);
      return items;
    }
    default: {
      Dict entries;
      for (auto count = random() % 4; count > 0; --count)
        entries.set(random_text(random), random_value(random, depth + 1));
      return entries;
    }
  }
}

TEST(Codecs, ReadBackWhatTheyWrite) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 2000; ++round) {
    const Value value = random_value(random, 0);
    const auto flow = static_cast<yaml::Flow>(round % 3);
    ASSERT_EQ(repr(yaml::load(yaml::dump(value, {.flow = flow, .sort_keys = false}))), repr(value));
    ASSERT_EQ(repr(json::load(json::dump(value, {.ensure_ascii = round % 2 == 0}))), repr(value));
  }
}

}  // namespace
}  // namespace brine
