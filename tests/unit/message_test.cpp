#include "net/message.h"

#include <gtest/gtest.h>

#include <random>

#include "fleet/names.h"

namespace brine::net {
namespace {

Message sample() { return {{{"op", "return"}, {"nested", List{1, 2.5, Dict{{"k", Value()}}}}}, "body"}; }

TEST(Message, IsReadOnlyOnceItIsWhole) {
  const std::string bytes = encode(sample());
  for (size_t size = 0; size < bytes.size(); ++size) {
    std::string_view part(bytes.data(), size);
    EXPECT_FALSE(decode(part));
    EXPECT_EQ(part.size(), size);
  }
  const std::string two = bytes + bytes;
  std::string_view rest = two;
  const std::optional<Message> first = decode(rest);
  EXPECT_EQ(Value(first->head), Value(sample().head));
  EXPECT_EQ(first->body, "body");
  EXPECT_EQ(rest, bytes);
}

TEST(Message, ALengthThatIsOnlyClaimedTakesNoMemory) {
  EXPECT_THROW(unpack("\xDF\xFF\xFF\xFF\xFF\x01"), Error);
  EXPECT_THROW(unpack("\xDD\x7F\xFF\xFF\xFF\x01"), Error);
}

TEST(Message, AnyDamageIsReadOrBreaksTheConnection) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  int broken = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string bytes = encode(sample());
    for (int hit = 0; hit < 3; ++hit) bytes[random() % bytes.size()] = static_cast<char>(random());
    std::string_view rest = bytes;
    try {
      if (!decode(rest)) {
        EXPECT_EQ(rest.size(), bytes.size());
      }
    } catch (const BrokenConnection&) {
      ++broken;
    }
  }
  EXPECT_GT(broken, 1000);
}

TEST(Message, WhatCanBePackedCanBeUnpacked) {
  Value data = 1;
  for (int depth = 0; depth < 32; ++depth) data = List{data};
  EXPECT_EQ(unpack(pack(data)), data);
  EXPECT_THROW(pack(Dict{{"deeper", data}}), Error);
}

TEST(Names, AnIdCannotLeadOutOfItsFolder) {
  for (const char* id : {"", ".", "..", "a/b", "a\\b", "a\nb", "\xff"}) EXPECT_FALSE(fleet::is_minion_id(id)) << id;
  EXPECT_TRUE(fleet::is_minion_id("wéb-1.example.test"));
}

}  // namespace
}  // namespace brine::net
