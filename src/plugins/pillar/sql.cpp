// Pillar from SQL queries. The first columns of each row are a path of keys, and the rest is what goes there.
#include "store/sql.h"

#include <algorithm>

#include "codec/json.h"
#include "func/registry.h"
#include "modules/arguments.h"
#include "plugins/pillar/parameters.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

// A query is given as text, as [text, depth], or as a mapping with its options.
Dict query_options(const Value& given) {
  if (given.is_dict()) return given.as_dict();
  const List parts = listify(given);
  return {{"query", parts.empty() ? Value() : parts[0]}, {"depth", parts.size() > 1 ? parts[1] : 0}};
}

class RowFolder {
 public:
  RowFolder(const Dict& options, const Strings& columns)
      : columns_(columns),
        as_list_(options.get("as_list").truthy()),
        as_json_(options.get("as_json").truthy()),
        ignores_null_(options.get("ignore_null").truthy()),
        listed_levels_(comma_list(options.get("with_lists"))),
        depth_(options.get("depth", 0).as_int()) {
    if (columns.size() < 2 && !as_json_) fail(Fault::Command, "a query must select at least a key and a value");
    if (depth_ == 0 || depth_ >= columns.size()) depth_ = columns.size() - 1;
  }

  void fold(const std::vector<List>& rows, const Value& root) {
    for (const List& row : rows) add(row, root);
    // The innermost were noted last, and must become lists first.
    for (auto place = to_list_.rbegin(); place != to_list_.rend(); ++place) {
      Value& held = *place->first.as_dict().find(place->second);
      if (!held.is_dict()) continue;
      List values;
      for (const auto& [key, value] : held.as_dict()) values.push_back(value);
      held = std::move(values);
    }
  }

 private:
  bool is_listed(size_t level) const { return std::ranges::count(listed_levels_, std::to_string(level)) > 0; }

  void add(const List& row, Value node) {
    if (row.size() == 1)
      return update_nested(node.as_dict(), (row[0].is_dict() ? row[0] : json::load(row[0].as_str())).as_dict(),
                           as_list_);
    const bool has_one_value = depth_ == row.size() - 1;
    for (size_t level = 1; level <= depth_ - has_one_value; ++level)
      node = child(node, row[level - 1], is_listed(level));
    if (has_one_value) return put(node.as_dict(), row[depth_ - 1], row.back(), is_listed(depth_));
    for (size_t column = depth_; column < row.size(); ++column)
      put(node.as_dict(), columns_[column], row[column], false);
  }

  Value child(const Value& node, const Value& key, bool becomes_list) {
    if (becomes_list && !node.as_dict().contains(key)) to_list_.emplace_back(node, key);
    Value& held = node.as_dict().ensure(key, Dict());
    if (!held.is_dict() && !held.is_list()) held = as_list_ ? Value(List(1, held)) : Dict();
    return held.is_list() ? held.as_list().emplace_back(Dict()) : held;
  }

  void put(Dict& node, const Value& key, const Value& value, bool always_list) const {
    if (always_list || (as_list_ && node.contains(key))) {
      Value& held = node.ensure(key, List());
      if (!held.is_list()) held = List(1, held);
      held.as_list().push_back(value);
    } else if (!ignores_null_ || !value.is_none()) {
      node.set(key, value);
    }
  }

  const Strings& columns_;
  bool as_list_, as_json_, ignores_null_;
  Strings listed_levels_;
  size_t depth_;
  std::vector<std::pair<Value, Value>> to_list_;  // A mapping, and the key in it whose mapping is to be a list.
};

Value run_queries(sql::Connection& database, const Args& args) {
  const auto run = [&](const Value& given, const Value& root) {
    const Dict options = query_options(given);
    if (!options.get("query").truthy()) return;
    const sql::Table table = database.query(str(options.at("query")), {args["minion_id"]});
    RowFolder(options, table.columns).fold(table.rows, root);
  };
  Value data = Dict();
  for (const Value& query : args.rest()) run(query, data);
  for (const auto& [key, query] : sorted_by_key(args.extra())) {
    data.as_dict().set(key, Dict());
    run(query, data.as_dict().at(key));
  }
  return data;
}

Dict settings_of(const Context& context, std::string_view option) {
  const Value settings = context.option(option);
  return settings.truthy() ? settings.as_dict() : Dict();
}

Value from_sqlite(Context& context, const Args& args) {
  const Dict settings = settings_of(context, "sqlite3");
  const std::string path = str(settings.get("database", "/var/lib/salt/pillar.db"));
  return run_queries(*sql::open_sqlite(path, sql::Access::Read, settings.get("timeout", 5).as_float()), args);
}

Value from_postgres(Context& context, const Args& args) {
  const Dict settings = settings_of(context, "postgres");
  return run_queries(*sql::open_postgres({{"host", settings.get("host", "localhost")},
                                          {"port", settings.get("port", 5432)},
                                          {"dbname", settings.get("db", "salt")},
                                          {"user", settings.get("user", "salt")},
                                          {"password", settings.get("pass", "salt")}}),
                     args);
}

constexpr Param kParams[] = {kMinionId,
                             kPillarSoFar,
                             {"*args", "Queries, whose placeholder is given the minion id."},
                             {"**kwargs", "Queries by the key to put their data under."}};

constexpr FunctionDef kPillars[] = {
    {"sqlite3.ext_pillar", "Rows from the database in the `sqlite3` option.", {}, from_sqlite, kParams},
    {"postgres.ext_pillar", "Rows from the database in the `postgres` option.", {}, from_postgres, kParams},
};

}  // namespace

void add_sql_sources(Registry& registry) { registry.add(kPillars, Plugin::Pillar); }

}  // namespace brine
