#pragma once

#include <absl/functional/function_ref.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "fanout/loop/clock.h"
#include "fanout/proxy/trace_scope.h"
#include "fanout/web/http_error.h"
#include "fanout/web/page.h"
#include "fanout/web/request.h"
#include "fanout/web/sampling.h"
#include "fanout/web/sink.h"

namespace fanout::web {

// Each runs as a coroutine, and with several loops on several threads at once.
using Handler = std::function<void(const Request&, Page&)>;
using Next = absl::FunctionRef<void()>;
using Middleware = std::function<void(const Request&, Page&, Next next)>;
using ErrorHandler = std::function<void(const Request&, Page&, int status)>;

struct RouterOptions {
  // The deadline of each request's scope.
  Duration request_timeout = std::chrono::seconds(30);

  // Compress text for the clients that accept it.
  bool gzip = true;
};

struct RouteOptions {
  // In place of RouterOptions::request_timeout. It may be longer, as for an event stream.
  std::optional<Duration> timeout{};

  // False keeps a health check or the like out of all traces.
  bool traced = true;
};

// A site's handlers, apart from any server. Set it up first; from then on it is safe to share
// between threads.
class Router {
 public:
  explicit Router(const RouterOptions& options = {});
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;
  ~Router();

  // In `pattern`, {name} matches one segment and a final {name...} the rest. The most specific
  // route wins. Throws std::invalid_argument for a pattern that is malformed or taken.
  void route(std::string_view method, std::string_view pattern, Handler handler,
             const RouteOptions& options = {});

  // Answers HEAD too.
  void get(std::string_view pattern, Handler handler, const RouteOptions& options = {}) {
    route("GET", pattern, std::move(handler), options);
  }
  void post(std::string_view pattern, Handler handler, const RouteOptions& options = {}) {
    route("POST", pattern, std::move(handler), options);
  }
  void put(std::string_view pattern, Handler handler, const RouteOptions& options = {}) {
    route("PUT", pattern, std::move(handler), options);
  }
  void patch(std::string_view pattern, Handler handler, const RouteOptions& options = {}) {
    route("PATCH", pattern, std::move(handler), options);
  }
  void del(std::string_view pattern, Handler handler, const RouteOptions& options = {}) {
    route("DELETE", pattern, std::move(handler), options);
  }

  // Serves the files of `folder` under `prefix`: none whose name starts with a dot, and none that a
  // link leads out of the folder. Throws std::invalid_argument if there is no such folder.
  void files(std::string_view prefix, const std::string& folder);

  // Wraps every request, matched or not. The first to be added is the outermost.
  void use(Middleware middleware);

  // Writes the page for a request that has no route, or failed before any byte had left. The status
  // is set already.
  void on_error(ErrorHandler handler);

  // Traces the requests that `sampler` picks, or with none all, and gives `observer` those traces.
  // Each observer has a sampler of its own. Traced or not, a request's W3C traceparent and
  // tracestate go to the backends that it calls.
  void trace(std::shared_ptr<TraceObserver> observer, Sampler sampler = {});

  // Answers one request, for a host to call from a coroutine. Returns when the sink has had its
  // last write or abort. A handler's failure is logged and counted, never thrown.
  void serve(Request& request, Sink& sink) const;

  struct Stats {
    std::uint64_t requests = 0;
    std::uint64_t failures = 0;  // Those that ended in a 5xx error page, or were cut short.
  };
  [[nodiscard]] Stats stats() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fanout::web
