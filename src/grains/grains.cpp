#include "grains/grains.h"

#include "base/error.h"
#include "base/regex.h"
#include "codec/yaml.h"
#include "grains/groups.h"
#include "host/files.h"
#include "host/path.h"
#include "value/nested.h"
#include "value/order.h"

namespace brine {
namespace {

// Salt skips a file that it cannot parse, and then applies states as if the machine had no roles.
Dict read_static_grains(const Value& opts) {
  const std::string path = static_grains_path(opts);
  std::optional<std::string> text = host::try_read_file(path);
  if (!text) return {};
  const Value grains = yaml::load(Rendered::verbatim(make_source(path, std::move(*text))), yaml::Mappings::LastKeyWins);
  if (!grains.is_none() && !grains.is_dict()) fail(Fault::Config, "The grains file {} does not hold a mapping", path);
  return grains.is_none() ? Dict() : grains.as_dict();
}

bool matches_glob_or_regex(std::string_view pattern, std::string_view text) {
  if (glob_match(pattern, text)) return true;
  try {
    return Regex(pattern).full_match(text).has_value();
  } catch (const Error&) {
    return false;  // A glob need not be a valid regular expression.
  }
}

class GrainSupplier : public Dict::Supplier {
 public:
  GrainSupplier(const Value& opts, CustomGrains custom)
      : machine_(opts),
        compute_custom_(std::move(custom)),
        from_file_(read_static_grains(opts)),
        blacklist_(to_strings(machine_.option("grains_blacklist"))) {
    const Value configured = machine_.option("grains");
    if (configured.is_dict()) configured_ = deep_copy(configured).as_dict();
  }

  std::optional<Value> one(const Value& key) override {
    if (const Value* configured = configured_.find(key)) return *configured;
    if (is_blacklisted(key)) return std::nullopt;
    const Value* written = overrides().find(key);
    if (written && !(written->is_dict() && machine_.option("grains_deep_merge").is_true())) return *written;
    std::optional<Value> found = key.is_str() ? machine_.find(key.as_str()) : std::nullopt;
    if (!written) return found;
    if (!found || !found->is_dict()) return *written;
    update_nested(found->as_dict(), written->as_dict());
    return found;
  }

  Dict all() override {
    Dict names = machine_.all();
    names.update(overrides());
    names.update(configured_);
    Dict grains;
    for (const Dict::Entry& entry : names) {
      if (std::optional<Value> value = one(entry.key)) grains.set(entry.key, std::move(*value));
    }
    return grains;
  }

 private:
  // What the site's code and the static file say. That code sees the grains without its own.
  const Dict& overrides() {
    if (const CustomGrains custom = std::exchange(compute_custom_, nullptr)) {
      Dict all = custom(load_grains(machine_.options()));
      merge_into(all, from_file_, machine_.option("grains_deep_merge").is_true() ? "recurse" : "overwrite");
      from_file_ = std::move(all);
    }
    return from_file_;
  }

  bool is_blacklisted(const Value& key) const {
    for (const std::string& pattern : blacklist_) {
      if (matches_glob_or_regex(pattern, str(key))) return true;
    }
    return false;
  }

  grains::Machine machine_;
  CustomGrains compute_custom_;
  Dict from_file_;
  Dict configured_;
  Strings blacklist_;
};

}  // namespace

std::string static_grains_path(const Value& opts) {
  const std::string config = str(opts.as_dict().get("conf_file", "/etc/salt/minion"));
  return path::join(host::is_directory(config) ? config : path::dirname(config), "grains");
}

Value load_grains(const Value& opts, CustomGrains custom) {
  if (opts.as_dict().get("skip_grains").truthy()) return Dict();
  return Dict(std::make_shared<GrainSupplier>(opts, std::move(custom)));
}

}  // namespace brine
