#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <memory>
#include <string>
#include <string_view>

#include "fanout/base/text.h"
#include "fanout/web/internal/routing/path.h"
#include "fanout/web/internal/routing/route_pattern.h"

namespace fanout::web::internal {

// Finds the entries whose patterns match a path. It has a level for each segment, so a search costs
// one hash lookup for each segment of the path however many patterns there are.
template <class Entry>
class PatternTree {
 public:
  using Entries = absl::InlinedVector<const Entry*, 2>;

  // The entries of all patterns that match the same paths as `pattern`, to read or add to.
  Entries& at(const RoutePattern& pattern) {
    Node& node = node_of(pattern);
    return pattern.ends_in_rest() ? node.below : node.here;
  }

  // The entries that match every path below `prefix`.
  Entries& below(const RoutePattern& prefix) { return node_of(prefix).below; }

  // The most specific match that `accept` takes, or null. Of two patterns, the first to have a
  // literal where the other has {name}, or either where the other has {name...}, is more specific.
  template <class Accept>
  const Entry* find(std::string_view path, const Accept& accept) const {
    return path.starts_with('/') ? search(root_, path, accept) : nullptr;
  }

 private:
  struct Node {
    absl::flat_hash_map<std::string, std::unique_ptr<Node>> literals;
    std::unique_ptr<Node> param;
    Entries here;
    Entries below;
  };

  Node& node_of(const RoutePattern& pattern) {
    Node* node = &root_;
    for (const auto& [kind, text] : pattern.segments()) {
      if (kind == RoutePattern::Kind::kRest) break;
      auto& child = kind == RoutePattern::Kind::kParam ? node->param : node->literals[text];
      if (!child) child = std::make_unique<Node>();
      node = child.get();
    }
    return *node;
  }

  // It recurses no deeper than the longest pattern, and visits no node twice.
  template <class Accept>
  static const Entry* search(const Node& node, std::string_view path, const Accept& accept) {
    if (path.empty()) return first_of(node.here, accept);
    const std::string_view segment = take_segment(path);
    const auto literal = node.literals.find(fanout::internal::to_absl(segment));
    if (literal != node.literals.end()) {
      if (const Entry* found = search(*literal->second, path, accept)) return found;
    }
    if (node.param && !segment.empty()) {
      if (const Entry* found = search(*node.param, path, accept)) return found;
    }
    return first_of(node.below, accept);
  }

  template <class Accept>
  static const Entry* first_of(const Entries& entries, const Accept& accept) {
    for (const Entry* entry : entries) {
      if (accept(*entry)) return entry;
    }
    return nullptr;
  }

  Node root_;
};

}  // namespace fanout::web::internal
