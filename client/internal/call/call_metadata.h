#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "fanout/client/internal/wire/request_metadata.h"
#include "fanout/loop/metadata.h"

namespace fanout::internal {

// Puts together the metadata of one service's calls on one loop. The calls of a page mostly send
// the same, so it is drafted in memory that is reused, and shared with the call before if equal.
class MetadataMerger {
 public:
  using Shared = std::shared_ptr<const Metadata>;

  // The entries of `of_scope` that have one of `keys`, or null if there are none.
  Shared select(const Shared& of_scope, std::span<const std::string> keys);

  // For one key, each level replaces those before it. `of_scope` and `of_call` may be null. `edit`
  // then has the last word.
  Shared merge(const Metadata& of_service, const Shared& of_scope, const Metadata* of_call,
               absl::FunctionRef<void(Metadata&)> edit);

  // As check_request_metadata(), but quick for what the call before has sent.
  absl::Status check(const Shared& metadata, std::size_t max_metadata_bytes, MetadataRule rule);

 private:
  Shared selected_from_;  // The latest that select() was given, and what it made of that.
  Shared selected_;
  Metadata draft_;
  Shared checked_;  // The latest that was valid, and under which limit.
  std::size_t checked_limit_ = 0;
};

}  // namespace fanout::internal
