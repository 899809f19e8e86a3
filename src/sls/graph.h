// The chunks of a run, the requisites between them, and the order that they run in.
#pragma once

#include <unordered_set>

#include "sls/chunk_index.h"
#include "sls/requisite.h"

namespace brine {

class Graph {
 public:
  struct Edge {
    size_t node;
    Requisite kind;
  };

  // Node i runs chunk i. After those comes one more node for each target of a prereq: its dry run, which tells the
  // states that name it whether to go first.
  struct Node {
    size_t chunk;
    std::vector<Edge> needs;
    std::vector<Edge> needed_by;
    std::optional<size_t> check;  // The node of its dry run.
  };

  // Faults go to the high data's problems. `high` must outlive the graph.
  Graph(Context& context, HighData& high, std::vector<Chunk> chunks);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  const std::vector<Chunk>& chunks() const { return chunks_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<size_t>& order() const { return order_; }
  const Origins& origins() const { return high_.origins; }
  bool is_check(size_t node) const { return node >= chunks_.size(); }
  const Chunk& chunk_of(size_t node) const { return chunks_[nodes_[node].chunk]; }

  // The chunks that a reference such as {file: /etc/motd} or "an ID" names. Nullopt if there are none.
  std::optional<std::vector<size_t>> resolve(const Value& reference);
  // The low chunk of each node, in order.
  List ordered_chunks() const;

 private:
  void link(const Strings& disabled);
  bool has_cycle() const;
  void add_requisites(size_t node, const Strings& disabled);
  bool add_reference(size_t node, Requisite kind, const Value& reference);
  void add_prereq(size_t node, size_t target);
  void connect(size_t from, size_t to, Requisite kind);
  void sort();
  void report_cycle(const std::vector<size_t>& unmet);

  HighData& high_;
  std::vector<Chunk> chunks_;
  ChunkIndex index_;
  std::vector<Node> nodes_;
  std::unordered_set<uint64_t> edges_;
  std::vector<size_t> order_;
};

}  // namespace brine
