#include "minion/line.h"

namespace brine {

Line::Line(const Dict& options, Credentials& credentials, net::Address master, size_t attempt,
           std::function<void(net::Message)> on_message, std::function<void(const std::string&)> on_end)
    : credentials_(credentials),
      master_(std::move(master)),
      attempt_(attempt),
      on_message_(std::move(on_message)),
      on_end_(std::move(on_end)) {
  if (!credentials.may_use_salt(master_)) {
    start_tls();
    return;
  }
  const auto connect = [this](const std::string& port) {
    return credentials_.dial({master_.host, port}, attempt_, port == master_.port);
  };
  salt_ = std::make_unique<stock::Subscription>(
      options, credentials.identity(), master_.port,
      stock::Subscription::Handlers{connect, on_message_, std::bind_front(&Line::end_salt, this)});
}

void Line::start_tls() {
  tls_.emplace(credentials_.approach(master_, attempt_), on_message_,
               [on_end = on_end_, &credentials = credentials_, master = master_](const std::string& why) {
                 on_end(credentials.explain_failure(master, why));
               });
  tls_->set_patience(patience_);
}

void Line::end_salt(const std::string& why, bool may_speak_tls) {
  std::string reason = why;
  try {
    if (may_speak_tls) {
      start_tls();
      return salt_.reset();
    }
  } catch (const Error& error) {
    reason = error.message();
  }
  std::exchange(on_end_, nullptr)(reason);
}

void Line::check_admission(const net::Message& verdict) {
  if (tls_) return credentials_.check_tls_admission(master_, tls_->stream(), verdict);
  credentials_.check_salt_admission(salt_->session(), verdict);
}

std::optional<Dict> Line::referral() const {
  if (tls_) return std::nullopt;
  return Dict{
      {"host", master_.host}, {"port", master_.port}, {"attempt", attempt_}, {"session", salt_->session().share()}};
}

}  // namespace brine
