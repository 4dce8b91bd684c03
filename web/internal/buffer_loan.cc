#include "fanout/web/internal/buffer_loan.h"

#include <utility>

#include "fanout/web/internal/spare_list.h"

namespace fanout::web::internal {
namespace {

// A thread keeps at most 4 MiB.
constexpr std::size_t kMaxBuffers = 256;
constexpr std::size_t kMaxBufferBytes = std::size_t{16} * 1024;

}  // namespace

BufferLoan::BufferLoan(std::string& borrower) : borrower_(borrower) {
  auto* pool = spare_list<std::string>();
  if (pool == nullptr || pool->empty()) return;
  borrower_ = std::move(pool->back());
  pool->pop_back();
}

BufferLoan::~BufferLoan() {
  auto* pool = spare_list<std::string>();
  if (pool == nullptr || pool->size() == kMaxBuffers || borrower_.capacity() > kMaxBufferBytes)
    return;
  borrower_.clear();
  pool->push_back(std::move(borrower_));
}

}  // namespace fanout::web::internal
