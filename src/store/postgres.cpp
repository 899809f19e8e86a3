#include <libpq-fe.h>

#include <algorithm>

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

}  // namespace

std::unique_ptr<Connection> open_postgres(const Dict& settings) { return std::make_unique<Postgres>(settings); }

}  // namespace brine::sql
