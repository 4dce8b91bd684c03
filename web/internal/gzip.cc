#include "fanout/web/internal/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>

#include "fanout/base/spares.h"

namespace fanout::web::internal {

namespace spares = fanout::internal::spares;

constexpr char kStateTag = 0;

class Gzip::State : public spares::Object {
 public:
  State() {
    // Level 1 is nginx's default too. The small window and hash table take 80 KiB in place of
    // 256, and are that much quicker to clear between pages.
    constexpr int kWindowBits = 14;
    constexpr int kGzipWrapper = 16;
    constexpr int kMemoryLevel = 5;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, kWindowBits + kGzipWrapper, kMemoryLevel,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~State() override { deflateEnd(&stream_); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  std::string_view compress(std::string_view bytes, bool last) {
    constexpr std::size_t kStep = 1 << 20;  // zlib counts in 32 bits.
    std::size_t size = 0;
    do {
      const std::string_view piece = bytes.substr(0, kStep);
      bytes.remove_prefix(piece.size());
      stream_.next_in = reinterpret_cast<const Bytef*>(piece.data());
      stream_.avail_in = piece.size();
      do {
        out_.resize(std::max(out_.size(), size + 4096));
        stream_.next_out = reinterpret_cast<Bytef*>(out_.data() + size);
        const std::size_t room = stream_.avail_out = std::min(out_.size() - size, kStep);
        deflate(&stream_, last && bytes.empty() ? Z_FINISH : Z_SYNC_FLUSH);
        size += room - stream_.avail_out;
      } while (stream_.avail_out == 0);
    } while (!bytes.empty());
    return {out_.data(), size};
  }

  void reset() {
    constexpr std::size_t kMaxKeptBytes = 64 << 10;
    deflateReset(&stream_);
    if (out_.size() > kMaxKeptBytes) std::string().swap(out_);
    bytes_held = (96 << 10) + out_.capacity();
  }

 private:
  z_stream stream_{};
  std::string out_;
};

Gzip::Gzip() : state_(spares::take<State>({&kStateTag})) {
  if (!state_) state_ = std::make_unique<State>();
}

Gzip::~Gzip() {
  state_->reset();
  spares::give_back({&kStateTag}, std::move(state_));
}

std::string_view Gzip::compress(std::string_view bytes, bool last) {
  return state_->compress(bytes, last);
}

}  // namespace fanout::web::internal
