#pragma once

#include <map>
#include <set>

#include "net/message.h"
#include "net/watcher.h"
#include "stock/crypto.h"
#include "store/shared_database.h"

namespace brine::master {

// This master among the others of its `shared_store`. All that they know of each other is in its tables, and a
// notification only says that there is mail. A master belongs for as long as its connection to PostgreSQL lasts, and
// then joins again under a new number.
class Cluster {
 public:
  // The topic of those who want every event. The others are job ids.
  static constexpr std::string_view kEvents = "events";

  struct Handlers {
    std::function<void(int64_t sender, const net::Message&)> on_mail;
    std::function<void(const std::string& minion)> on_key_change;
    std::function<bool(const std::string& topic)> is_wanted;  // Asked now and then of each that is followed.
    std::function<void(const std::set<int64_t>& masters)> on_roll_call;
    std::function<void()> on_left, on_back;
  };

  // Fails if the store cannot be reached, or if its masters have another key.
  Cluster(const Dict& options, const net::Key& key, Handlers handlers);

  bool is_joined() const { return is_joined_ && database_.is_connected(); }
  int64_t number() const { return number_; }
  // One master at a time is. If none is, this one becomes so.
  bool is_leader();

  // Mail goes out at the end of this turn of the loop, in order within its topic. It is dropped while this master is
  // cut off.
  void post(std::string_view topic, const net::Message& message);
  void post_to(int64_t master, const net::Message& message);
  void flush();
  void follow(std::string_view topic);
  bool has_event_followers() const { return has_event_followers_; }

  // Where a minion takes its jobs.
  struct Seat {
    int64_t master;
    std::string address, program;
    Value blackout;
  };
  void seat(const std::string& minion, const std::string& address, const std::string& program);
  void unseat(const std::string& minion);
  // Of those that are connected. For one that has several, the latest.
  std::map<std::string, Seat> seats(const Strings& minions);
  // False if the minion has just started on another master, as one does that connects to all of its list.
  bool claim_start(const std::string& minion);

  // Accepted keys by minion.
  std::map<std::string, std::string> accepted_keys();

  // A pillar is stored sealed, like the mail, with a key that only the masters have.
  void set_pillar(const std::string& minion, std::string_view packed, const Value& blackout);
  void forget_pillar(const std::string& minion);
  bool has_pillar(const std::string& minion);

  // Reads minions' packed grains or pillars. Asked in the order of the ids, it needs one trip for many.
  class Reader {
   public:
    enum class Kind { Grains, Pillar };
    Reader(Cluster& cluster, Kind kind, int64_t page_size) : cluster_(cluster), kind_(kind), page_size_(page_size) {}
    std::optional<std::string> read(const std::string& minion);

   private:
    Cluster& cluster_;
    Kind kind_;
    int64_t page_size_;
    std::optional<std::string> first_;  // The id from which the page was read.
    std::map<std::string, Value> page_;
  };

 private:
  void join();
  void leave();
  void tick();
  void call_roll();
  void take_mail();
  void deliver(int64_t sender, std::string_view sealed);
  void add_topic(std::string_view topic);
  bool is_true(std::string_view query, const List& parameters) { return !database_.rows(query, parameters).empty(); }

  SharedDatabase& database_ = SharedDatabase::instance();
  std::string name_, public_key_;
  stock::SharedKey secret_;
  Handlers handlers_;
  int64_t number_ = 0;
  bool is_joined_ = false, is_leader_ = false, has_event_followers_ = false;
  std::string last_failure_;
  std::set<std::string, std::less<>> followed_;
  std::map<std::string, std::string, std::less<>> unsent_;  // Encoded messages, by topic.
  net::Watcher listener_{[this] { take_mail(); }};
  net::Watcher sender_{[this] { flush(); }};
  net::Watcher clock_{[this] { tick(); }};
};

}  // namespace brine::master
