#include "xa/waits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <set>
#include <string_view>
#include <unordered_map>

namespace tmd::xa {
namespace {

constexpr std::size_t kWaitsDescribed = 10;
constexpr std::size_t kThoroughSearches = 16;

// Nodes and edges are numbers. An edge's number is its wait's place.
struct Graph {
  struct Node {
    std::vector<std::size_t> out;
    std::vector<std::size_t> in;
  };
  struct Edge {
    std::size_t from;
    std::size_t to;
  };

  Graph(const Waits& waits, std::string Wait::End::*key) {
    std::unordered_map<std::string_view, std::size_t> numbers;
    const auto number = [&](const Wait::End& end) {
      return numbers.try_emplace(end.*key, numbers.size()).first->second;
    };
    for (const Wait& wait : waits) edges.push_back({number(wait.waiter), number(wait.holder)});
    nodes.resize(numbers.size());
    for (std::size_t edge = 0; edge < edges.size(); ++edge) {
      nodes[edges[edge].from].out.push_back(edge);
      nodes[edges[edge].to].in.push_back(edge);
    }
  }

  // What is left when nodes that wait for none, or that none waits for, are taken away one by one.
  std::vector<bool> cyclic_edges() const {
    std::vector<bool> left(edges.size(), true);
    std::vector<std::size_t> outs;
    std::vector<std::size_t> ins;
    std::vector<std::size_t> loose;
    for (const Node& node : nodes) {
      if (node.out.empty() || node.in.empty()) loose.push_back(outs.size());
      outs.push_back(node.out.size());
      ins.push_back(node.in.size());
    }
    while (!loose.empty()) {
      const Node& node = nodes[loose.back()];
      loose.pop_back();
      for (const auto* side : {&node.out, &node.in}) {
        for (const std::size_t edge : *side) {
          if (!left[edge]) continue;
          left[edge] = false;
          if (--outs[edges[edge].from] == 0) loose.push_back(edges[edge].from);
          if (--ins[edges[edge].to] == 0) loose.push_back(edges[edge].to);
        }
      }
    }
    return left;
  }

  // Breadth first. The edges come last to first.
  std::vector<std::size_t> shortest_way_back(std::size_t start) const {
    std::unordered_map<std::size_t, std::size_t> reached_by;
    std::vector<std::size_t> queue{start};
    for (std::size_t next = 0; next < queue.size() && !reached_by.contains(start); ++next) {
      for (const std::size_t edge : nodes[queue[next]].out) {
        if (reached_by.try_emplace(edges[edge].to, edge).second) queue.push_back(edges[edge].to);
      }
    }
    if (!reached_by.contains(start)) return {};
    std::vector<std::size_t> way{reached_by[start]};
    while (edges[way.back()].from != start) way.push_back(reached_by[edges[way.back()].from]);
    return way;
  }

  std::vector<Node> nodes;
  std::vector<Edge> edges;
};

void keep_where(Waits& waits, const std::vector<bool>& marks, bool wanted) {
  Waits kept;
  for (std::size_t i = 0; i < waits.size(); ++i) {
    if (marks[i] == wanted) kept.push_back(std::move(waits[i]));
  }
  waits = std::move(kept);
}

Wait::End end_of(const std::string& resource, const Party& party) {
  Wait::End end{BranchId::parse(party.branch), party.branch};
  if (end.branch) {
    end.identity = party.branch + ' ' + party.transaction;
    end.node = end.branch->tx.str();
    return end;
  }
  end.name = party.connection.empty()
                 ? fmt::format("a prepared transaction on \"{}\"", resource)
                 : fmt::format("connection {} on \"{}\"", party.connection, resource);
  end.node = end.identity = fmt::format("{} {} {}", resource, party.key, party.transaction);
  return end;
}

std::string what_is(const Lock& lock) {
  if (lock.table.empty()) return lock.mode;
  return fmt::format("{} of {}.{}", lock.mode, lock.schema, lock.table);
}

}  // namespace

Waits waits_in(const std::string& resource, const Activity& activity) {
  std::map<std::string_view, Wait::End> ends;
  for (const Party& party : activity.parties) ends.emplace(party.key, end_of(resource, party));
  Waits unseen;
  for (const bool on_metadata : {false, true}) {
    Waits waits;
    for (const Party& party : activity.parties) {
      if (!party.wanted || (party.wanted->mode == kMetadataLock) != on_metadata) continue;
      for (const std::string& key : party.blocked_by) {
        const auto holder = ends.find(key);
        if (holder == ends.end()) continue;
        waits.push_back({ends.at(party.key), holder->second, what_is(*party.wanted), party.wait});
      }
    }
    keep_where(waits, Graph(waits, &Wait::End::identity).cyclic_edges(), false);
    std::ranges::move(waits, std::back_inserter(unseen));
  }
  return unseen;
}

void keep_cyclic(Waits& waits) {
  keep_where(waits, Graph(waits, &Wait::End::node).cyclic_edges(), true);
}

void keep_confirmed(Waits& waits, const Waits& earlier) {
  const auto key = [](const Wait& wait) {
    return std::array<std::string_view, 3>{wait.waiter.identity, wait.holder.identity,
                                           wait.instance};
  };
  std::set<std::array<std::string_view, 3>> seen;
  for (const Wait& wait : earlier) seen.insert(key(wait));
  std::erase_if(waits, [&](const Wait& wait) { return !seen.contains(key(wait)); });
}

Waits shortest_cycle(const Waits& waits) {
  const Graph graph(waits, &Wait::End::node);
  std::vector<std::size_t> shortest;
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    if (node >= kThoroughSearches && !shortest.empty()) break;
    std::vector<std::size_t> way = graph.shortest_way_back(node);
    if (!way.empty() && (shortest.empty() || way.size() < shortest.size())) shortest.swap(way);
  }
  std::ranges::reverse(shortest);
  Waits cycle;
  cycle.reserve(shortest.size());
  for (const std::size_t edge : shortest) cycle.push_back(waits[edge]);
  return cycle;
}

std::string describe(std::span<const Wait> cycle) {
  std::string text;
  for (const Wait& wait : cycle.first(std::min(cycle.size(), kWaitsDescribed))) {
    text += fmt::format("{}{} waits for {}, held by {}", text.empty() ? "" : "; ", wait.waiter.name,
                        wait.wanted, wait.holder.name);
  }
  if (cycle.size() > kWaitsDescribed) {
    text += fmt::format("; and {} more", cycle.size() - kWaitsDescribed);
  }
  return text;
}

}  // namespace tmd::xa
