#include "base/source.h"

#include <algorithm>

#include "base/utf8.h"

namespace brine {

SourceRef make_source(std::string path, std::string text, std::string name) {
  return std::make_shared<const Source>(Source{std::move(path), std::move(name), std::move(text)});
}

Location SourcePos::locate() const {
  const std::string_view text = source->text;
  const std::string_view before = text.substr(0, offset);
  std::vector<uint32_t>& starts = source->line_starts;
  if (starts.empty()) {
    starts.push_back(0);
    for (size_t at = 0; (at = text.find('\n', at)) != text.npos;) starts.push_back(++at);
  }
  const size_t line = std::ranges::upper_bound(starts, before.size()) - starts.begin();
  const size_t line_start = starts[line - 1];
  const size_t line_end = std::min(text.find_first_of("\r\n", line_start), text.size());
  return {.path = source->path,
          .line = line,
          .column = utf8::length(before.substr(line_start)) + 1,
          .line_text = std::string(text.substr(line_start, line_end - line_start))};
}

SourceMap::Frame SourceMap::enter(SourcePos site, Frame parent) {
  inclusions_.push_back({site, parent});
  return static_cast<Frame>(inclusions_.size());
}

void SourceMap::keep(SourceRef source) {
  if (!std::ranges::contains(sources_, source)) sources_.push_back(std::move(source));
}

const SourceMap::Segment* SourceMap::segment_at(size_t out_offset) const {
  const auto after = std::ranges::upper_bound(segments_, out_offset, {}, &Segment::out_offset);
  return after == segments_.begin() ? nullptr : &*std::prev(after);
}

bool SourceMap::is_computed(size_t out_offset) const {
  const Segment* segment = segment_at(out_offset);
  return segment && !segment->literal;
}

Trace SourceMap::locate(size_t out_offset) const {
  if (!segment_at(out_offset)) return {};
  const Segment& segment = *segment_at(out_offset);
  SourcePos position = segment.from;
  if (segment.literal) position.offset += out_offset - segment.out_offset;
  Trace trace{position.locate()};
  for (Frame frame = segment.frame; frame != kTopFrame; frame = inclusions_[frame - 1].parent) {
    trace.push_back(inclusions_[frame - 1].site.locate());
  }
  return trace;
}

Rendered Rendered::verbatim(SourceRef source) {
  Rendered rendered{.text = source->text};
  rendered.map.add_literal(0, {source.get(), 0}, SourceMap::kTopFrame);
  rendered.map.keep(std::move(source));
  return rendered;
}

}  // namespace brine
