#include "fanout/web/internal/buffer_loan.h"

#include <utility>
#include <vector>

namespace fanout::web::internal {
namespace {

// A thread keeps at most 4 MiB.
constexpr std::size_t kMaxBuffers = 256;
constexpr std::size_t kMaxBufferBytes = std::size_t{16} * 1024;

thread_local bool pool_is_gone = false;

struct Pool : std::vector<std::string> {
  ~Pool() { pool_is_gone = true; }
};

thread_local Pool pool;

}  // namespace

BufferLoan::BufferLoan(std::string& borrower) : borrower_(borrower) {
  if (pool_is_gone || pool.empty()) return;
  borrower_ = std::move(pool.back());
  pool.pop_back();
}

// A Loop that is itself static or thread-local may end its pages after the pool has been destroyed.
BufferLoan::~BufferLoan() {
  if (pool_is_gone || pool.size() == kMaxBuffers || borrower_.capacity() > kMaxBufferBytes) return;
  borrower_.clear();
  pool.push_back(std::move(borrower_));
}

}  // namespace fanout::web::internal
