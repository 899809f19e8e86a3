#include "net/watcher.h"

#include <ev.h>

#include <chrono>
#include <csignal>

#include "base/log.h"

namespace brine::net {
namespace {

using Action = std::shared_ptr<std::function<void()>>;

// Not libev's default loop, which would reap every child process itself.
struct ev_loop* loop() {
  static struct ev_loop* const instance = ev_loop_new(EVFLAG_NOENV);
  return instance;
}

template <typename Event>
void dispatch(struct ev_loop* /*loop*/, Event* event, int /*kinds*/) {
  const Action action = *static_cast<Action*>(event->data);  // It must outlive its watcher.
  try {
    (*action)();
  } catch (const std::exception& error) {
    log::error("{}", error.what());
  }
}

}  // namespace

void run_loop() {
  Watcher terminated(stop_loop), interrupted(stop_loop);
  terminated.on_signal(SIGTERM);
  interrupted.on_signal(SIGINT);
  ev_run(loop());
}

void stop_loop() { ev_break(loop(), EVBREAK_ALL); }

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

struct Watcher::State {
  Action action;
  ev_io io{.data = &action, .cb = dispatch<ev_io>};
  ev_timer timer{.data = &action, .cb = dispatch<ev_timer>};
  ev_signal signal{.data = &action, .cb = dispatch<ev_signal>};

  void time(double first, double interval) {
    ev_timer_stop(loop(), &timer);
    ev_timer_set(&timer, first, interval);
    ev_timer_start(loop(), &timer);
  }
};

Watcher::Watcher(std::function<void()> action) : state_(std::make_unique<State>()) {
  state_->action = std::make_shared<std::function<void()>>(std::move(action));
}

Watcher::~Watcher() { stop(); }

void Watcher::on_ready(int descriptor, bool reads, bool writes) {
  ev_io& io = state_->io;
  const int kinds = (reads ? EV_READ : 0) | (writes ? EV_WRITE : 0);
  if (ev_is_active(&io) && io.fd == descriptor && (io.events & (EV_READ | EV_WRITE)) == kinds) return;
  ev_io_stop(loop(), &io);
  ev_io_set(&io, descriptor, kinds);
  ev_io_start(loop(), &io);
}

void Watcher::on_signal(int number) {
  ev_signal_stop(loop(), &state_->signal);
  ev_signal_set(&state_->signal, number);
  ev_signal_start(loop(), &state_->signal);
}

void Watcher::after(double seconds) { state_->time(seconds, 0); }
void Watcher::every(double seconds) { state_->time(seconds, seconds); }
bool Watcher::is_timing() const { return ev_is_active(&state_->timer); }

void Watcher::stop() {
  ev_io_stop(loop(), &state_->io);
  ev_timer_stop(loop(), &state_->timer);
  ev_signal_stop(loop(), &state_->signal);
}

}  // namespace brine::net
