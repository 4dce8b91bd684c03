#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace fanout::web::internal {

// One gzip stream. Setting zlib up costs more than compressing a page, so its state is borrowed
// from a small pool of the calling thread, and must be destroyed on that thread.
class Gzip {
 public:
  Gzip();
  ~Gzip();
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;

  // Compresses `bytes` so that a reader can decode all that was given so far. `last` ends the
  // stream. The result is valid until the next call.
  std::string_view compress(std::string_view bytes, bool last);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fanout::web::internal
