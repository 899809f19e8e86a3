#pragma once

#include <span>
#include <unordered_map>

#include "stock/crypto.h"
#include "stock/fields.h"
#include "stock/port.h"

namespace brine::stock {

// The master's `publish_port`. A subscriber does not say who it is, so each new one is sent a harmless job with an id
// that nobody else sees, and the minion that returns that job is its owner. From then on the master knows who is
// connected, and sends a job only to its targets.
class Publisher {
 public:
  Publisher(const Dict& options, const net::Key& key, Core& core, host::Descriptor listener,
            std::function<void(const std::string& id)> on_gone);

  struct FleetKey {
    SharedKey key;
    std::string signature;
    int64_t serial = 0;
  };
  const FleetKey& fleet_key();
  void rotate_key();

  // Returns whether the job was one of the publisher's own, whose returns are for nobody else.
  bool take_own_return(const std::string& id, const std::string& job_id, const Fields& load);

  struct Delivery {
    Inlet* inlet = nullptr;  // Through which the job went, if that is still there.
    bool is_unmask_asked = false;
  };
  Delivery note_returned(const std::string& id, const std::string& job_id);

  // For the event that says that the minion has started.
  void expect_start(const std::string& id, List grain_names) { start_event_grains_[id] = std::move(grain_names); }

 private:
  struct Job {
    double sent = 0;
    bool is_unmask_asked = false;
    int misses = 0;  // How often in a row the minion has not listed it as running.
  };

  struct Subscriber {
    explicit Subscriber(std::function<void()> on_time) : timer(std::move(on_time)) {}

    enum class Stage { Unknown, Reporting, Attending };
    Stage stage = Stage::Unknown;
    std::string id;
    std::shared_ptr<Inlet> inlet;
    std::string question;  // The id of the own job whose return is awaited.
    double asked = 0;
    std::map<std::string, Job> jobs;
    net::Watcher timer;
  };

  struct Question {
    std::string job_id;
    Value function;
    net::Message sealed;
    double made = 0;
  };

  struct Batch {
    Dict job;
    std::vector<uint64_t> subscribers;
  };

  // 0 if the minion does not subscribe.
  uint64_t number_of(const std::string& id) const;
  void take(uint64_t number, const net::Message& message);
  void remove(uint64_t number);
  net::Message seal(Dict job);
  void ask(uint64_t number, const Dict& call, double seconds);
  void call_roll(uint64_t number);
  void time_out(uint64_t number);
  void identify(uint64_t number, const std::string& id, const Strings& running);
  void attend(Subscriber& subscriber);
  void compare(Subscriber& subscriber, const Strings& running);
  void enqueue(uint64_t number, const net::Message& message);
  void send(const Dict& job, std::span<const uint64_t> numbers);
  void flush();

  const Dict& options_;
  const net::Key key_;
  const std::string algorithm_;
  Core& core_;
  std::function<void(const std::string&)> on_gone_;
  Port port_;
  net::Listener listener_;
  std::optional<FleetKey> fleet_key_;
  std::unordered_map<uint64_t, Subscriber> subscribers_;
  std::unordered_map<std::string, uint64_t> by_question_, by_id_;  // Those that are unknown, and the rest.
  std::optional<Question> shared_;
  std::map<std::string, List> start_event_grains_;
  std::vector<Batch> batches_;
  net::Watcher flusher_{[this] { flush(); }};
  net::Watcher recaller_;
};

}  // namespace brine::stock
