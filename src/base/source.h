// Users' files, positions in them, and the map from rendered text back to those positions.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace brine {

struct Source {
  std::string path;  // As errors show it: a path on disk, or a label such as "<contents>".
  std::string name;  // Relative to its file root ("nginx/map.jinja"); empty if it lies in none.
  std::string text;
  mutable std::vector<uint32_t> line_starts;  // Filled when a position is first reported.
};
using SourceRef = std::shared_ptr<const Source>;

SourceRef make_source(std::string path, std::string text, std::string name = {});

// A position as people read it. It owns its text, so it may outlive the Source.
struct Location {
  std::string path;
  size_t line = 0;    // From 1.
  size_t column = 0;  // From 1, in characters.
  std::string line_text;
};

// Innermost first: the place itself, then each import, include or call that led there.
using Trace = std::vector<Location>;

struct SourcePos {
  const Source* source = nullptr;
  uint32_t offset = 0;

  Location locate() const;
};

// Says, for each byte of rendered text, what the user wrote to produce it.
class SourceMap {
 public:
  using Frame = uint32_t;
  static constexpr Frame kTopFrame = 0;

  // Text from `out_offset` on was copied from `from`, byte for byte.
  void add_literal(size_t out_offset, SourcePos from, Frame frame) { add(out_offset, from, frame, true); }
  // Text from `out_offset` on was computed by the expression at `from`.
  void add_computed(size_t out_offset, SourcePos from, Frame frame) { add(out_offset, from, frame, false); }
  // Starts the frame of a template that the statement at `site` includes.
  Frame enter(SourcePos site, Frame parent);
  // Every Source that a position points into must be kept.
  void keep(SourceRef source);

  Trace locate(size_t out_offset) const;
  bool is_computed(size_t out_offset) const;

 private:
  struct Segment {
    SourcePos from;
    size_t out_offset;
    Frame frame;
    bool literal;
  };
  struct Inclusion {
    SourcePos site;
    Frame parent;
  };

  const Segment* segment_at(size_t out_offset) const;
  void add(size_t out_offset, SourcePos from, Frame frame, bool literal) {
    segments_.push_back({from, out_offset, frame, literal});
  }

  std::vector<Segment> segments_;
  std::vector<Inclusion> inclusions_;
  std::vector<SourceRef> sources_;
};

struct Rendered {
  std::string text;
  SourceMap map;

  // A file that no template engine has touched.
  static Rendered verbatim(SourceRef source);
};

}  // namespace brine
