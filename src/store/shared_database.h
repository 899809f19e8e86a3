// The PostgreSQL database that several masters share, which the option `shared_store` names.
#pragma once

#include <functional>

#include "store/sql.h"

namespace brine {

inline constexpr std::string_view kSharedStore = "shared_store";
inline bool has_shared_store(const Dict& options) { return options.get(kSharedStore).truthy(); }

// Everything fails with Fault::Command, or with Fault::Config if the database is not one that can be used.
class SharedDatabase {
 public:
  // The first of the two numbers of every advisory lock. The second is a master's number, or one of these.
  static constexpr int kLocks = 0x6272696e, kLeaderLock = -1, kSchemaLock = -2;
  // Every master takes the mail on this topic.
  static constexpr std::string_view kEveryone = "all";
  // Mail from this sender is the id of a minion whose accepted key may have changed.
  static constexpr int64_t kKeyKeeper = 0;

  // A process has one connection, which is made on first use.
  static SharedDatabase& instance();

  // Makes the tables if there are none, and refuses a later format.
  void connect();
  void disconnect() { session_.reset(); }
  bool is_connected() const { return session_ && session_->is_open(); }
  sql::Session& session() { return *session_; }
  // From now on a lost connection stays lost until connect(), as its owner has things to put right first. `on_news`
  // is called from within a statement, when a notification has come or the connection is lost.
  void hold(std::function<void()> on_news) { on_news_ = std::move(on_news); }

  // Each placeholder is a ?.
  std::vector<List> rows(std::string_view statement, const List& parameters = {});
  // On the disk when it returns, as is all that was stored before. One within another is part of that.
  void transaction(const std::function<void()>& work);
  // To every master that follows the topic, other than the sender.
  void send_mail(std::string_view topic, int64_t sender, std::string_view body);

  // The first key that is given is the only one from then on.
  void require_master_key(std::string_view public_pem);

 private:
  int64_t format();
  void migrate();

  std::unique_ptr<sql::Session> session_;
  std::function<void()> on_news_;
  bool is_in_transaction_ = false;
};

}  // namespace brine
