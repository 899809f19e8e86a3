#include "base/ip.h"

#include <gtest/gtest.h>

namespace brine::ip {
namespace {

TEST(Ip, PrintsTheShortestForm) {
  const std::pair<const char*, const char*> cases[] = {
      {"10.0.0.1", "10.0.0.1"},           {"0:0:0:0:0:0:0:0", "::"},
      {"1:0:0:2:0:0:0:3", "1:0:0:2::3"},  {"1:0:2:3:4:5:6:7", "1:0:2:3:4:5:6:7"},
      {"FE80::1%eth0", "fe80::1%eth0"},   {"::ffff:1.2.3.4", "::ffff:102:304"},
      {"1:0:0:2:3:0:0:4", "1::2:3:0:0:4"}};
  for (const auto& [text, shortest] : cases) EXPECT_EQ(Address::parse(text)->str(), shortest);
}

TEST(Ip, RefusesWhatIsNoNetwork) {
  for (const char* text : {"", "1.2.3", "01.2.3.4", "1.2.3.256", "1.2.3.4/33", "1.2.3.4/", "1.2.3.4/255.0.255.0",
                           "::/129", "::1%", "::/255.0.0.0", "1.2.3.4%eth0"}) {
    EXPECT_FALSE(Network::parse(text)) << text;
  }
  EXPECT_FALSE(Network::parse_strict("10.0.0.1/8"));
}

TEST(Ip, ComputesNetworks) {
  const Network network = *Network::parse("10.1.2.3/255.255.0.0");
  EXPECT_EQ(network.without_host_bits().str(), "10.1.0.0/16");
  EXPECT_EQ(network.last().str(), "10.1.255.255");
  EXPECT_EQ(Network::parse("10.0.0.0/0.0.0.255")->prefix, 24);
  EXPECT_TRUE(Network::parse("::/0")->contains(*Address::parse("2001:db8::1")));
  EXPECT_FALSE(Network::parse("::/0")->contains(*Address::parse("10.0.0.1")));
}

TEST(Ip, ClassifiesAddresses) {
  EXPECT_TRUE(Address::parse("172.31.0.1")->is_private());
  EXPECT_TRUE(Address::parse("172.32.0.1")->is_global());
  EXPECT_FALSE(Address::parse("100.64.0.1")->is_private() || Address::parse("100.64.0.1")->is_global());
  EXPECT_TRUE(Address::parse("::ffff:10.0.0.1")->is_private());
  EXPECT_EQ(Address::parse("10.0.0.1")->reverse_pointer(), "1.0.0.10.in-addr.arpa");
}

}  // namespace
}  // namespace brine::ip
