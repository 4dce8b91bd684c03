#include "fanout/web/testing/fetch.h"

#include <utility>

#include "fanout/loop/internal/context.h"
#include "fanout/loop/loop.h"

namespace fanout::web::testing {
namespace {

class Recorder final : public Sink {
 public:
  explicit Recorder(Fetched& fetched) : fetched_(fetched) {}

  void start(int status, const Headers& headers, std::optional<std::size_t> length) override {
    fetched_.status = status;
    fetched_.headers = headers;
    if (length) fetched_.headers.add("Content-Length", std::to_string(*length));
  }

  void write(std::string_view bytes, bool last) override {
    if (!bytes.empty()) fetched_.chunks.push_back({now() - began_, std::string(bytes)});
    fetched_.complete = last;
  }

  void abort() override {}
  void drain() override {}

 private:
  Fetched& fetched_;
  TimePoint began_ = now();
};

}  // namespace

std::string Fetched::body() const {
  std::string bytes;
  for (const Chunk& chunk : chunks) bytes += chunk.bytes;
  return bytes;
}

Fetched fetch(const Router& router, Request request) {
  const auto serve = [&] {
    Fetched fetched;
    Recorder recorder(fetched);
    router.serve(request, recorder);
    return fetched;
  };
  if (fanout::internal::this_thread().coroutine != nullptr) return serve();
  return Loop({.virtual_time = true}).run(serve);
}

}  // namespace fanout::web::testing
