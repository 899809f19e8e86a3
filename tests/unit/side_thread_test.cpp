#include "net/side_thread.h"

#include <gtest/gtest.h>

#include <latch>

#include "base/error.h"
#include "base/strings.h"

namespace brine::net {
namespace {

class OnTheSide : public testing::Test {
 protected:
  SideThread::Ticket submit(SideThread::Work work) {
    return side.submit(std::move(work), [this](std::future<std::string> result) { results.push_back(result.get()); });
  }

  void finish() {
    const SideThread::Ticket last = side.submit([] { return ""; }, [](std::future<std::string>) { stop_loop(); });
    run_loop();
  }

  Strings results;
  SideThread side;
};

TEST_F(OnTheSide, TheLoopGoesOnMeanwhile) {
  std::latch has_ticked(1);
  Watcher ticker([&] { has_ticked.count_down(); });
  ticker.after(0);
  const std::array tickets{submit([&] {
                             has_ticked.wait();
                             return "a";
                           }),
                           submit([] { return "b"; })};
  finish();
  EXPECT_EQ(results, (Strings{"a", "b"}));
}

TEST_F(OnTheSide, ADroppedTicketCancelsWhatIsLeftOfItsTask) {
  std::latch has_started(1), may_end(1);
  bool has_run = false;
  SideThread::Ticket running = submit([&] {
    has_started.count_down();
    may_end.wait();
    return "running";
  });
  SideThread::Ticket waiting = submit([&] {
    has_run = true;
    return "waiting";
  });
  has_started.wait();
  running.reset();
  waiting.reset();
  may_end.count_down();
  finish();
  EXPECT_FALSE(has_run);
  EXPECT_EQ(results, Strings());
}

TEST_F(OnTheSide, AFailureCostsNoOtherTask) {
  const std::array tickets{submit([]() -> std::string { fail(Fault::Value, "On purpose"); }),
                           submit([] { return "b"; })};
  finish();
  EXPECT_EQ(results, Strings{"b"});
}

}  // namespace
}  // namespace brine::net
