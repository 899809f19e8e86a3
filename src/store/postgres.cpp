#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <bit>
#include <map>

#include "codec/json.h"
#include "host/library.h"
#include "store/sql.h"

namespace brine::sql {
namespace {

struct Api {
  host::Library library{"libpq.so.5"};
  BRINE_LOADED(library, PQconnectdbParams);
  BRINE_LOADED(library, PQfinish);
  BRINE_LOADED(library, PQstatus);
  BRINE_LOADED(library, PQerrorMessage);
  BRINE_LOADED(library, PQexecParams);
  BRINE_LOADED(library, PQclear);
  BRINE_LOADED(library, PQresultStatus);
  BRINE_LOADED(library, PQntuples);
  BRINE_LOADED(library, PQnfields);
  BRINE_LOADED(library, PQfname);
  BRINE_LOADED(library, PQftype);
  BRINE_LOADED(library, PQgetisnull);
  BRINE_LOADED(library, PQgetvalue);
  BRINE_LOADED(library, PQgetlength);
  BRINE_LOADED(library, PQconninfoParse);
  BRINE_LOADED(library, PQconninfoFree);
  BRINE_LOADED(library, PQsetnonblocking);
  BRINE_LOADED(library, PQsocket);
  BRINE_LOADED(library, PQsendPrepare);
  BRINE_LOADED(library, PQsendQueryPrepared);
  BRINE_LOADED(library, PQflush);
  BRINE_LOADED(library, PQconsumeInput);
  BRINE_LOADED(library, PQisBusy);
  BRINE_LOADED(library, PQgetResult);
  BRINE_LOADED(library, PQresultErrorField);
  BRINE_LOADED(library, PQnotifies);
  BRINE_LOADED(library, PQfreemem);
};

enum class Reading { Text, Boolean, Number, Json, Bytes };

struct Type {
  Oid plain, array;  // From PostgreSQL's catalogue, in which they never change.
  Reading reading;
};

constexpr Type kTypes[] = {{16, 1000, Reading::Boolean}, {17, 1001, Reading::Bytes},    {20, 1016, Reading::Number},
                           {21, 1005, Reading::Number},  {23, 1007, Reading::Number},   {700, 1021, Reading::Number},
                           {701, 1022, Reading::Number}, {1700, 1231, Reading::Number}, {114, 199, Reading::Json},
                           {3802, 3807, Reading::Json},  {25, 1009, Reading::Text},     {1043, 1015, Reading::Text},
                           {1042, 1014, Reading::Text},  {19, 1003, Reading::Text},     {869, 1041, Reading::Text},
                           {650, 651, Reading::Text},    {2950, 2951, Reading::Text}};

Value read_scalar(std::string_view text, Reading reading) {
  if (reading == Reading::Text) return text;
  if (reading == Reading::Boolean) return text == "t";
  if (reading != Reading::Bytes) return json::load(text);
  std::string bytes;
  for (size_t at = 2; at < text.size(); at += 2)
    bytes += static_cast<char>(parse_int(text.substr(at, 2), 16).value_or(0));
  return Value::bytes(bytes);
}

// One element of {a,"b c",NULL,{1,2}}, or the whole of it.
Value read_element(std::string_view& text, Reading reading) {
  const auto take = [&] { return std::exchange(text, text.substr(1)).at(0); };
  if (text.starts_with('{')) {
    List items;
    for (take(); !text.starts_with('}'); text.remove_prefix(text.starts_with(',')))
      items.push_back(read_element(text, reading));
    take();
    return items;
  }
  const bool is_quoted = text.starts_with('"') && take();
  std::string word;
  while (is_quoted ? !text.starts_with('"') : !text.starts_with(',') && !text.starts_with('}')) {
    const char c = take();
    word += c == '\\' ? take() : c;
  }
  if (is_quoted) take();
  return !is_quoted && word == "NULL" ? Value() : read_scalar(word, reading);
}

Value read_field(std::string_view text, Oid oid) {
  for (const Type& type : kTypes) {
    if (oid == type.plain) return read_scalar(text, type.reading);
    if (oid == type.array) return read_element(text = text.substr(text.find('{')), type.reading);
  }
  return text;
}

// Rewrites each %s as $1, $2 and so on, and %% as %. Returns how many there are.
int number_placeholders(std::string_view statement, std::string& out) {
  int count = 0;
  for (size_t at = 0; at < statement.size(); ++at) {
    const std::string_view pair = statement.substr(at, 2);
    out += pair == "%s" ? fmt::format("${}", ++count) : std::string(1, statement[at]);
    at += pair == "%s" || pair == "%%";
  }
  return count;
}

// Null stands for None. The Values must outlive the result.
std::vector<const char*> c_strings(const List& texts) {
  std::vector<const char*> pointers;
  for (const Value& text : texts) {
    if (text.is_str() && contains(text.as_str(), {"\0", 1}))
      fail(Fault::Command, "PostgreSQL cannot take text with a NUL in it");
    pointers.push_back(text.is_none() ? nullptr : text.as_str().data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

Value as_text(const Value& value) { return value.is_none() ? value : str(value); }

class Postgres : public Connection {
 public:
  explicit Postgres(const Dict& settings) : connection_(nullptr, api_.PQfinish) {
    Dict all{{"connect_timeout", 30}, {"client_encoding", "UTF8"}};
    all.update(settings);
    List values;
    for (const auto& [keyword, value] : all) values.push_back(as_text(value));
    connection_.reset(api_.PQconnectdbParams(c_strings(all.keys()).data(), c_strings(values).data(), 0));
    if (api_.PQstatus(connection_.get()) != CONNECTION_OK) report();
  }

  Table query(std::string_view statement, const List& parameters) override {
    std::string text;
    const int count = number_placeholders(statement, text);
    if (count > std::ssize(parameters))
      fail(Fault::Command, "The statement has more placeholders than values: {}", statement);
    List values;
    std::ranges::transform(parameters, std::back_inserter(values), as_text);
    const std::unique_ptr<PGresult, decltype(api_.PQclear)> owner(
        api_.PQexecParams(connection_.get(), text.c_str(), count, nullptr, c_strings(values).data(), nullptr, nullptr,
                          0),
        api_.PQclear);
    const PGresult* result = owner.get();
    if (api_.PQresultStatus(result) != PGRES_TUPLES_OK && api_.PQresultStatus(result) != PGRES_COMMAND_OK) report();

    Table table;
    for (int column = 0; column < api_.PQnfields(result); ++column)
      table.columns.emplace_back(api_.PQfname(result, column));
    for (int row = 0; row < api_.PQntuples(result); ++row) {
      List& fields = table.rows.emplace_back(table.columns.size());
      for (int column = 0; column < api_.PQnfields(result); ++column) {
        if (api_.PQgetisnull(result, row, column)) continue;
        fields[column] = read_field(api_.PQgetvalue(result, row, column), api_.PQftype(result, column));
      }
    }
    return table;
  }

 private:
  [[noreturn]] void report() const { fail(Fault::Command, "{}", trim(api_.PQerrorMessage(connection_.get()))); }

  Api api_;
  std::unique_ptr<PGconn, decltype(api_.PQfinish)> connection_;
};

// In PostgreSQL's binary form.
Value read_binary(std::string_view bytes, Oid type) {
  constexpr Oid kBoolean = 16, kBytes = 17, kBigInteger = 20, kInteger = 23, kDouble = 701;
  if (type == kBytes) return Value::bytes(bytes);
  if (type != kBoolean && type != kBigInteger && type != kInteger && type != kDouble) return bytes;
  uint64_t bits = 0;
  for (const unsigned char byte : bytes) bits = bits << 8 | byte;
  if (type == kBoolean) return bits != 0;
  if (type == kDouble) return std::bit_cast<double>(bits);
  return type == kInteger ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits);
}

// libpq's complaints quote what it could not read, which may be a piece of the password.
void check_address(const Api& api, const std::string& address) {
  const std::unique_ptr<PQconninfoOption, decltype(api.PQconninfoFree)> settings(
      api.PQconninfoParse(address.c_str(), nullptr), api.PQconninfoFree);
  bool is_sound = settings != nullptr;
  for (const PQconninfoOption* each = settings.get(); is_sound && each->keyword; ++each) {
    const std::string_view keyword = each->keyword, value = each->val ? each->val : "";
    if (keyword == "port") is_sound = value.find_first_not_of("0123456789,") == std::string_view::npos;
    if (keyword == "host" || keyword == "dbname") is_sound = value.find('@', 1) == std::string_view::npos;
  }
  if (!is_sound) fail(Fault::Config, "it is no libpq connection string. In a URI, percent-encode the password");
}

class PostgresSession : public Session {
 public:
  explicit PostgresSession(const std::string& address) : connection_(nullptr, api_.PQfinish) {
    check_address(api_, address);
    // What the address says replaces what comes before it.
    const List keywords{"connect_timeout", "fallback_application_name", "target_session_attrs", "dbname",
                        "client_encoding"},
        values{"5", "brine", "read-write", address, "UTF8"};
    connection_.reset(api_.PQconnectdbParams(c_strings(keywords).data(), c_strings(values).data(), 1));
    if (!is_open() || api_.PQsetnonblocking(connection_.get(), 1) != 0) hang_up();
  }

  bool is_open() const override { return api_.PQstatus(connection_.get()) == CONNECTION_OK; }
  int socket() const override { return api_.PQsocket(connection_.get()); }

  bool take_notifications() override {
    bool has_any = false;
    for (; PGnotify* notification = api_.PQnotifies(connection_.get()); has_any = true) api_.PQfreemem(notification);
    return has_any;
  }

  Table query(std::string_view statement, const List& parameters) override {
    const std::string& name = prepare(statement);
    List values;
    std::vector<int> lengths, is_binary;
    for (const Value& value : parameters) {
      values.push_back(value.is_bytes() || value.is_str() ? value : as_text(value));
      lengths.push_back(value.is_bytes() ? static_cast<int>(value.as_str().size()) : 0);
      is_binary.push_back(value.is_bytes());
    }
    const Result result =
        finish(api_.PQsendQueryPrepared(connection_.get(), name.c_str(), static_cast<int>(values.size()),
                                        c_strings(values).data(), lengths.data(), is_binary.data(), 1));
    Table table;
    const int width = api_.PQnfields(result.get());
    for (int row = 0; row < api_.PQntuples(result.get()); ++row) {
      List& fields = table.rows.emplace_back(width);
      for (int column = 0; column < width; ++column) {
        if (api_.PQgetisnull(result.get(), row, column)) continue;
        const std::string_view bytes(api_.PQgetvalue(result.get(), row, column),
                                     api_.PQgetlength(result.get(), row, column));
        fields[column] = read_binary(bytes, api_.PQftype(result.get(), column));
      }
    }
    return table;
  }

 private:
  using Result = std::unique_ptr<PGresult, decltype(Api::PQclear)>;
  static constexpr int kSilenceSeconds = 30;

  const std::string& prepare(std::string_view statement) {
    if (const auto found = names_.find(statement); found != names_.end()) return found->second;
    std::string text, name = std::to_string(names_.size());
    int count = 0;
    for (const char c : statement) text += c == '?' ? fmt::format("${}", ++count) : std::string(1, c);
    finish(api_.PQsendPrepare(connection_.get(), name.c_str(), text.c_str(), 0, nullptr));
    return names_.emplace(statement, std::move(name)).first->second;
  }

  void wait_for_result() {
    for (int unsent = 0; (unsent = api_.PQflush(connection_.get())) != 0 || api_.PQisBusy(connection_.get());) {
      if (unsent < 0 || !is_open()) hang_up();
      pollfd wanted{.fd = socket(), .events = static_cast<short>(POLLIN | (unsent ? POLLOUT : 0))};
      if (poll(&wanted, 1, kSilenceSeconds * 1000) == 0)
        hang_up(fmt::format("PostgreSQL has not answered for {} seconds", kSilenceSeconds));
      if (!api_.PQconsumeInput(connection_.get())) hang_up();
    }
  }

  Result finish(int was_sent) {
    if (!was_sent) hang_up();
    Result result(nullptr, api_.PQclear);
    for (;;) {
      wait_for_result();
      PGresult* next = api_.PQgetResult(connection_.get());
      if (!next) break;
      result.reset(next);
    }
    const ExecStatusType status = api_.PQresultStatus(result.get());
    if (status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK) return result;
    // Without the details, which quote rows.
    const char* why = api_.PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY);
    if (!why) hang_up();
    fail(Fault::Command, "PostgreSQL: {}", why);
  }

  [[noreturn]] void hang_up(std::string why = {}) {
    if (why.empty()) why = join(split_words(api_.PQerrorMessage(connection_.get())), " ");
    connection_.reset();
    fail(Fault::Command, "{}", why);
  }

  Api api_;
  std::unique_ptr<PGconn, decltype(api_.PQfinish)> connection_;
  std::map<std::string, std::string, std::less<>> names_;  // Of the statements that have been prepared.
};

}  // namespace

std::unique_ptr<Session> open_session(const std::string& address) { return std::make_unique<PostgresSession>(address); }

std::unique_ptr<Connection> open_postgres(const Dict& settings) { return std::make_unique<Postgres>(settings); }

}  // namespace brine::sql
