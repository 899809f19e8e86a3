#include "sls/injection.h"

#include "base/error.h"
#include "base/strings.h"
#include "value/depth.h"

namespace brine {
namespace {

void gather_texts(const Value& value, std::string& texts) {
  const DepthGuard guard;
  if (value.is_dict()) {
    for (const auto& [key, item] : value.as_dict()) gather_texts(List{key, item}, texts);
  } else if (value.is_sequence()) {
    for (const Value& item : value.as_list()) gather_texts(item, texts);
  } else if (value.is_str() && contains(value.as_str(), ":")) {
    texts.append(ascii_lower(value.as_str())).push_back('\0');
  }
}

// A key as it is written, from the line break or the mark before it to its colon. Empty unless all that was computed.
std::string_view computed_key(const Rendered& rendered, size_t offset) {
  const std::string_view text = rendered.text;
  const size_t start = offset > 0 ? text.find_last_not_of(" \t-?", offset - 1) : text.npos,
               end = text.find(':', offset);
  if (start == text.npos || end == text.npos || !rendered.map.is_computed(start) || !rendered.map.is_computed(offset))
    return {};
  return text.substr(start, end + 1 - start);
}

void check(const Provenance& provenance, const yaml::Outline& node, std::string_view texts, int inline_depth) {
  for (const yaml::Outline& child : node.children) {
    const std::string_view written = child.key.empty() ? "" : computed_key(provenance.rendered(), child.offset);
    const bool is_suspect = !written.empty() && (inline_depth > 0 || !contains("{[,", written.substr(0, 1)));
    if (is_suspect && contains(texts, ascii_lower(written))) {
      const std::string message =
          fmt::format("Printed data made the key {}. Print it through `| json`", repr(child.key));
      throw Error(Error(Fault::Render, message).at(provenance.locate(child)));
    }
    check(provenance, child, texts, inline_depth - !child.key.empty());
  }
}

}  // namespace

void refuse_injected_keys(const Document& document, const Value& data, int inline_depth) {
  std::string texts;
  gather_texts(data, texts);
  if (document.provenance && !texts.empty())
    check(*document.provenance, document.provenance->outline(), texts, inline_depth);
}

}  // namespace brine
