#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <deque>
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
    Branch& node = node_of(pattern);
    return pattern.ends_in_rest() ? node.below : node.here;
  }

  // The entries that match every path below `prefix`.
  Entries& below(const RoutePattern& prefix) { return node_of(prefix).below; }

  // The most specific match that `accept` takes, or null. Of two patterns, the first to have a
  // literal where the other has {name}, or either where the other has {name...}, is more specific.
  template <class Accept>
  const Entry* find(std::string_view path, const Accept& accept) const {
    return path.starts_with('/') ? search(nodes_.front(), path, accept) : nullptr;
  }

 private:
  struct Branch {
    [[nodiscard]] Branch* literal(std::string_view segment) const {
      if (segment == first_segment) return first_literal;
      const auto found = other_literals.find(fanout::internal::to_absl(segment));
      return found != other_literals.end() ? found->second : nullptr;
    }

    // Most nodes have one literal at most, and a table for it would cost a cache miss.
    std::string first_segment;
    Branch* first_literal = nullptr;
    Branch* param = nullptr;
    Entries here;
    Entries below;
    absl::flat_hash_map<std::string, Branch*> other_literals;
  };

  Branch& node_of(const RoutePattern& pattern) {
    Branch* node = &nodes_.front();
    for (const auto& [kind, text] : pattern.segments()) {
      if (kind == SegmentKind::kRest) break;
      Branch*& child = kind == SegmentKind::kParam ? node->param : literal_slot(*node, text);
      if (child == nullptr) child = &nodes_.emplace_back();
      node = child;
    }
    return *node;
  }

  static Branch*& literal_slot(Branch& node, const std::string& segment) {
    if (node.first_literal == nullptr) node.first_segment = segment;
    return segment == node.first_segment ? node.first_literal : node.other_literals[segment];
  }

  // It recurses no deeper than the longest pattern, and visits no node twice.
  template <class Accept>
  static const Entry* search(const Branch& node, std::string_view path, const Accept& accept) {
    if (path.empty()) return first_of(node.here, accept);
    const std::string_view segment = take_segment(path);
    if (const Branch* literal = node.literal(segment)) {
      if (const Entry* found = search(*literal, path, accept)) return found;
    }
    if (node.param != nullptr && !segment.empty()) {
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

  // The root first. The nodes of one pattern lie side by side.
  std::deque<Branch> nodes_ = std::deque<Branch>(1);
};

}  // namespace fanout::web::internal
