#include "net/connection.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include "host/socket.h"

namespace brine::net {
namespace {

class SendingSoon : public testing::Test {
 protected:
  SendingSoon() : SendingSoon(host::socket_pair(SOCK_STREAM | SOCK_NONBLOCK)) {}

  Strings arrived() {
    Strings bodies;
    while (const std::optional<Message> message = reader.receive()) bodies.push_back(message->body);
    return bodies;
  }

  Connection writer;
  Stream reader;

 private:
  explicit SendingSoon(std::pair<host::Descriptor, host::Descriptor> ends)
      : writer(
            Stream(std::move(ends.first)), [](const Message&) {}, [](const std::string&) {}),
        reader(std::move(ends.second)) {}
};

TEST_F(SendingSoon, WaitsForTheLoopsNextTurn) {
  writer.send_soon({.body = "a"});
  writer.send_soon({.body = "b"});
  EXPECT_EQ(arrived(), Strings());
  Watcher stopper(stop_loop);
  stopper.after(0);
  run_loop();
  EXPECT_EQ(arrived(), (Strings{"a", "b"}));
}

TEST_F(SendingSoon, IsNotOvertaken) {
  writer.send_soon({.body = "a"});
  writer.send({.body = "b"});
  EXPECT_EQ(arrived(), (Strings{"a", "b"}));
}

TEST_F(SendingSoon, HoldsBackLittle) {
  const std::string large(40'000, 'x');
  writer.send_soon({.body = large});
  EXPECT_EQ(arrived(), Strings{large});
}

}  // namespace
}  // namespace brine::net
