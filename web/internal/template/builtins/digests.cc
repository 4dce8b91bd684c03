#include "fanout/web/internal/template/builtins/digests.h"

#include <algorithm>

namespace fanout::web::internal::templates {
namespace {

constexpr std::size_t kFewestBytes = 128;
constexpr std::size_t kFewestElements = 16;

// A loop may make a new subject in each round, and those must not pile up. So all are dropped when
// there are too many, or when their sizes add up to more than kSpareSize + 8 * the largest.
constexpr std::size_t kMostDigests = 256;
constexpr std::size_t kSpareSize = std::size_t{1} << 18;

}  // namespace

Digest* Digests::of(const Value& subject) {
  if (subject.kind() == Value::Kind::kNull) return nullptr;
  const bool is_text = subject.kind() <= Value::Kind::kUrl;
  const std::size_t size = is_text ? subject.text().size() : subject.size();
  if (size < (is_text ? kFewestBytes : kFewestElements)) return nullptr;

  const void* reader = subject.shape();
  if (reader == nullptr) reader = subject.repeated_field();
  const Identity identity{subject.address(), reader, size};
  if (const auto found = digests_.find(identity); found != digests_.end()) return &found->second;

  largest_size_ = std::max(largest_size_, size);
  if (digests_.size() >= kMostDigests || total_size_ > kSpareSize + (8 * largest_size_)) {
    total_size_ = 0;
    // Moved out first: a subject may hold a task, whose destructor lets other coroutines run.
    const auto dropped = std::exchange(digests_, {});
  }
  total_size_ += size;
  return &digests_.emplace(identity, Digest{subject}).first->second;
}

}  // namespace fanout::web::internal::templates
