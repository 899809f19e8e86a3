#pragma once

#include <unordered_map>

#include "sls/document.h"

namespace brine {

// Where each state ID was declared and extended.
class Origins {
 public:
  void declare(const Value& id, std::shared_ptr<const Provenance> file);
  void extend(const Value& id, std::shared_ptr<const Provenance> file);

  // As deep as the source allows: the ID, then its module ("file"), an argument, and an item inside that.
  Trace locate(const Value& id, std::string_view module = {}, const Strings& keys = {}) const;
  Trace locate(const Dict& low, const Strings& keys = {}) const;
  std::vector<Trace> extensions_of(const Value& id) const;
  // How an unquoted argument of a low chunk was written.
  std::optional<std::string> spelling(const Dict& low, const std::string& argument) const;

 private:
  struct Site {
    Value id;
    std::shared_ptr<const Provenance> file;
    bool is_extension;
  };
  struct Found {
    const Provenance* file = nullptr;
    const yaml::Outline* node = nullptr;
    size_t depth = 0;
  };

  Found find(const std::string& id, std::string_view module, const Strings& keys) const;

  const std::vector<Site>& sites_of(const std::string& id) const;

  // Most runs never ask, so sites are sorted by ID only when one does.
  mutable std::vector<Site> unsorted_;
  mutable std::unordered_map<std::string, std::vector<Site>> sites_;
};

}  // namespace brine
