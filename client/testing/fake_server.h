#pragma once

// The inside of FakeService and FakeHttpService.

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fanout/client/testing/fake_call.h"

namespace fanout::internal {

struct Backend;

// What the loops that use one fake share.
class FakeServer {
 public:
  using Handler = std::function<void(testing::FakeCall&)>;
  using HttpHandler = std::function<HttpReply(const HttpRequest&, testing::FakeCall&)>;

  explicit FakeServer(bool speaks_http) : speaks_http_(speaks_http) {}

  bool speaks_http() const { return speaks_http_; }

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
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Handler>> handlers_;
  std::vector<std::pair<std::string, std::shared_ptr<HttpHandler>>> http_handlers_;
  std::vector<testing::CallRecord> records_;
};

// Has `replicas` addresses, which `server` answers.
Backend fake_backend(const std::shared_ptr<FakeServer>& server, std::size_t replicas);

}  // namespace fanout::internal
