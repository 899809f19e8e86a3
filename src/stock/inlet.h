// The master, as the gateway for stock minions sees it: one that takes Brine's messages from a minion with a known id.
#pragma once

#include <map>

#include "net/connection.h"

namespace brine::stock {

class Core {
 public:
  virtual ~Core() = default;

  // Files the key, and gives accepted, pending, rejected, denied or full.
  virtual std::string_view judge(const std::string& id, const net::Key& key, const Dict& grains) = 0;
  virtual size_t count_accepted() = 0;
  virtual bool has_pillar_of(const std::string& id) = 0;
  // Ends the links of those whose keys have been deleted.
  virtual void catch_up() = 0;
  // A minion has proved its key on Salt's channel.
  virtual void note_arrival(const std::string& id) = 0;

  // The master ends the link when the minion's key goes, or the minion moves to TLS. Returns its number.
  virtual uint64_t connect(const std::string& id, const std::string& address, std::shared_ptr<net::Link> link) = 0;
  // Throws net::BrokenConnection on what is malformed.
  virtual void take(uint64_t number, net::Message message) = 0;
  virtual void remove(uint64_t number, const std::string& why) = 0;
};

// A connection to the master from inside its process, on behalf of one minion.
class Inlet : public net::Link {
 public:
  using Listener = std::function<void(const net::Message&)>;

  // `on_job` gets the jobs, once `attend` has been sent. `on_end` is called straight from the loop.
  static std::shared_ptr<Inlet> open(Core& core, const std::string& id, const std::string& address, Listener on_job,
                                     std::function<void()> on_end);
  Inlet(Core& core, Listener on_job, std::function<void()> on_end)
      : core_(core), on_job_(std::move(on_job)), on_end_(std::move(on_end)) {}

  // For a message without an answer.
  void tell(net::Message message);
  // `listener` gets the answer or the refusal, and any news before it. Nothing comes once the inlet has ended.
  void ask(net::Message request, Listener listener);
  // For a request that is answered at once. Fails with Fault::Command on a refusal.
  Value call(std::string_view operation, Dict fields = {}, std::string body = {});
  // Whether it was not refused. The master logs why.
  bool attempt(std::string_view operation, Dict fields = {}, std::string body = {});

  Dict standing_fields;  // Added to each call.

  // The master's side.
  void send(const net::Message& message) override;
  void end(std::string why) override;
  bool is_open() const override { return !why_ended_; }
  void set_patience(double /*seconds*/) override {}

 private:
  void finish();

  Core& core_;
  uint64_t number_ = 0;
  Listener on_job_;
  std::function<void()> on_end_;
  std::map<int64_t, Listener> listeners_;
  int64_t last_reference_ = 0;
  std::optional<std::string> why_ended_;
  net::Watcher finisher_{[this] { finish(); }};
};

}  // namespace brine::stock
