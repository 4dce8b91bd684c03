#pragma once

// The inside of FakeService, FakeHttpService and RouterService.

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fanout/client/testing/fake_call.h"

namespace fanout::internal {

struct Backend;

// A FakeCall for a server that knows no types, and has rules of its own for a client that leaves.
class RawFakeCall : public testing::FakeCall {
 public:
  virtual const testing::CallRecord& arrival() const = 0;

  // As read(). Nothing once the client has sent all.
  virtual std::optional<std::string> read_bytes() = 0;

  // The two halves of write(). The first suspends while the client is behind, and never throws.
  virtual void wait_for_reader() = 0;
  virtual void write_bytes(std::string_view reply) = 0;

  virtual void on_client_left(std::function<void()> callback) = 0;

 protected:
  ~RawFakeCall() = default;
};

// What the loops that use one fake share.
class FakeServer {
 public:
  using Handler = std::function<void(testing::FakeCall&)>;
  using HttpHandler = std::function<HttpReply(const HttpRequest&, testing::FakeCall&)>;
  using RawHandler = std::function<absl::Status(RawFakeCall&)>;

  explicit FakeServer(bool speaks_http) : speaks_http_(speaks_http) {}

  // A gRPC server with one handler for every method.
  explicit FakeServer(RawHandler handler) : speaks_http_(false), raw_handler_(std::move(handler)) {}

  bool speaks_http() const { return speaks_http_; }
  const RawHandler& raw_handler() const { return raw_handler_; }

  void set_handler(std::string_view path, Handler handler);
  void set_http_handler(std::string_view route, HttpHandler handler);

  // Null if there is none.
  std::shared_ptr<Handler> handler(const std::string& path);
  std::shared_ptr<HttpHandler> http_handler(const HttpRequest& request);

  // Calls `use` with the records, under the lock.
  template <class Use>
  auto with_records(Use use) {
    const std::lock_guard lock(mutex_);
    return use(records_);
  }

 private:
  const bool speaks_http_;
  const RawHandler raw_handler_{};
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Handler>> handlers_;
  std::vector<std::pair<std::string, std::shared_ptr<HttpHandler>>> http_handlers_;
  std::vector<testing::CallRecord> records_;
};

// Has `replicas` addresses, which `server` answers.
Backend fake_backend(const std::shared_ptr<FakeServer>& server, std::size_t replicas);

}  // namespace fanout::internal
