#include "fanout/web/router.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <atomic>
#include <set>
#include <span>
#include <stdexcept>
#include <vector>

#include "fanout/loop/log.h"
#include "fanout/web/internal/page/response.h"
#include "fanout/web/internal/routing/request_trace.h"
#include "fanout/web/internal/routing/route_metrics.h"
#include "fanout/web/internal/routing/route_pattern.h"
#include "fanout/web/internal/routing/static_files.h"
#include "fanout/web/internal/server/http1.h"

namespace fanout::web {
namespace {

using internal::Head;
using internal::Response;

struct Route {
  std::string method;
  internal::RoutePattern pattern;
  Handler handler;
  Duration timeout;
  bool traced;
  std::string name;  // "GET /users/{name}"
  std::unique_ptr<internal::RouteMetrics> metrics;
};

// The label of a request that has no route. Its path is the visitor's to choose.
constexpr std::string_view kNoRoute = "(no route)";

// As nginx logs it. It is never sent.
constexpr int kClientClosedRequest = 499;

// How a request ended, for traces and metrics.
struct Ending {
  int status;
  absl::StatusCode failure = absl::StatusCode::kOk;
  bool is_cut = false;
};

// What an exception means for the visitor and for the log.
struct Verdict {
  int status = 500;
  std::string for_visitor{};
  std::string for_log{};
  bool is_deliberate = false;  // An HttpError.
  bool is_cancellation = false;
  absl::StatusCode code = absl::StatusCode::kUnknown;
};

Verdict judge(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const HttpError& error) {
    return {.status = error.status(),
            .for_visitor = error.status() < 500 ? error.what() : "",
            .for_log = "HttpError " + std::to_string(error.status()) + ' ' + error.what(),
            .is_deliberate = true,
            .code = error.status() < 500 ? absl::StatusCode::kOk : absl::StatusCode::kUnknown};
  } catch (const Cancelled&) {
    return {.status = 503,
            .for_log = "the handler was cancelled",
            .is_cancellation = true,
            .code = absl::StatusCode::kCancelled};
  } catch (const Error& error) {
    const int status = absl::IsUnavailable(error.status()) ? 503 : 500;
    return {.status = absl::IsDeadlineExceeded(error.status()) ? 504 : status,
            .for_log = error.what(),
            .code = error.status().code()};
  } catch (...) {
    return {.for_log = fanout::internal::current_error().what()};
  }
}

void log_failure(const Request& request, std::string_view what, const Verdict& verdict) {
  fanout::internal::report(Diagnostic::Kind::kFailedRequest,
                           request.method() + ' ' + std::string(request.path()) + ' ' +
                               std::string(what) + ": " + verdict.for_log);
}

void write_default_error(Page& page, const Verdict& verdict) {
  const std::string_view text = internal::status_text(verdict.status);
  page.html("<!doctype html><title>{} {}</title><h1>{} {}</h1>", verdict.status, text,
            verdict.status, text);
  if (!verdict.for_visitor.empty()) page.html("<p>{}</p>", verdict.for_visitor);
}

}  // namespace

class Router::Impl {
 public:
  explicit Impl(const RouterOptions& given) : options(given) {}

  void serve(Request& request, Sink& sink);

  const RouterOptions options;
  std::vector<Route> routes;  // The most specific first.
  std::vector<Middleware> middleware;
  std::vector<internal::Subscription> subscriptions;
  ErrorHandler on_error;
  std::atomic<std::uint64_t> requests = 0;
  std::atomic<std::uint64_t> failures = 0;

 private:
  const Route* find(std::string_view method, std::string_view path) const;
  Ending answer(const Route* route, const Request& request, Sink& sink);
  void dispatch(std::size_t depth, const Route* route, const Request& request, Page& page) const;
  void answer_without_route(const Request& request, Page& page) const;
  void answer_with_error(const Request& request, Sink& sink, const Verdict& verdict,
                         const Head& head) const;

  internal::RouteMetrics no_route_metrics_{kNoRoute};
};

const Route* Router::Impl::find(std::string_view method, std::string_view path) const {
  for (const Route& route : routes) {
    if (route.method == method && route.pattern.matches(path)) return &route;
  }
  return method == "HEAD" ? find("GET", path) : nullptr;
}

void Router::Impl::serve(Request& request, Sink& sink) {
  requests.fetch_add(1, std::memory_order_relaxed);
  const Route* route = find(request.method(), request.path());
  if (route != nullptr) route->pattern.bind(request);

  const bool traced = route != nullptr && route->traced;
  const internal::RequestTrace trace(
      request, traced ? route->name : std::string_view(),
      std::span(subscriptions).first(traced ? subscriptions.size() : 0));
  const TimePoint start = fanout::internal::counts_metrics() ? now() : kNever;
  const Ending ending = answer(route, request, sink);
  trace.set_outcome(ending.status, ending.failure);
  if (start == kNever) return;
  (route != nullptr ? *route->metrics : no_route_metrics_)
      .request_ended(ending.status, ending.is_cut, now() - start);
}

Ending Router::Impl::answer(const Route* route, const Request& request, Sink& sink) {
  std::optional<Response> response(std::in_place, request, sink, options.gzip, Head());
  const std::exception_ptr failure =
      response->run([&](Page& page) { dispatch(0, route, request, page); },
                    route != nullptr ? route->timeout : options.request_timeout);
  if (!failure) return {response->head().status};

  const Verdict verdict = judge(failure);
  const bool is_cut = response->has_sent_bytes();
  const bool is_abandoned = verdict.is_cancellation && sink.peer_has_left();
  // Headers that go with an HttpError, such as WWW-Authenticate, are set before it is thrown.
  Head head{.status = verdict.status, .held = true};
  if (verdict.is_deliberate && !response->is_frozen()) head.headers = response->head().headers;
  const int status_sent = response->head().status;
  response.reset();

  if (!is_abandoned && (is_cut || verdict.status >= 500)) {
    failures.fetch_add(1, std::memory_order_relaxed);
    log_failure(request, is_cut ? "failed after its first byte" : "failed", verdict);
  }
  is_cut || is_abandoned ? sink.abort() : answer_with_error(request, sink, verdict, head);
  if (is_cut) return {status_sent, verdict.code, /*is_cut=*/!is_abandoned};
  return {is_abandoned ? kClientClosedRequest : verdict.status, verdict.code};
}

void Router::Impl::dispatch(std::size_t depth, const Route* route, const Request& request,
                            Page& page) const {
  if (depth < middleware.size()) {
    middleware[depth](request, page, [&] { dispatch(depth + 1, route, request, page); });
  } else if (route != nullptr) {
    route->handler(request, page);
  } else {
    answer_without_route(request, page);
  }
}

void Router::Impl::answer_without_route(const Request& request, Page& page) const {
  std::set<std::string_view> methods;
  for (const Route& route : routes) {
    if (route.pattern.matches(request.path())) methods.insert(route.method);
  }
  if (methods.empty()) throw HttpError(404);
  if (methods.contains("GET")) methods.insert("HEAD");
  methods.erase("OPTIONS");
  std::string allowed = "OPTIONS";
  for (const std::string_view method : methods) allowed.append(", ").append(method);
  page.header("Allow", allowed);
  if (request.method() != "OPTIONS") throw HttpError(405);
  page.status(204);
}

// Error pages are held, so one that fails has sent nothing.
void Router::Impl::answer_with_error(const Request& request, Sink& sink, const Verdict& verdict,
                                     const Head& head) const {
  const auto attempt = [&](absl::FunctionRef<void(Page&)> write) {
    return Response(request, sink, options.gzip, head).run(write, options.request_timeout);
  };
  if (on_error) {
    const auto failure = attempt([&](Page& page) { on_error(request, page, verdict.status); });
    if (!failure) return;
    log_failure(request, "failed in its error page", judge(failure));
  }
  if (attempt([&](Page& page) { write_default_error(page, verdict); })) sink.abort();
}

Router::Router(const RouterOptions& options) : impl_(std::make_unique<Impl>(options)) {}

Router::~Router() = default;

void Router::route(std::string_view method, std::string_view pattern, Handler handler,
                   const RouteOptions& options) {
  const std::string verb = absl::AsciiStrToUpper(std::string(method));
  Route route{verb,
              internal::RoutePattern(pattern),
              std::move(handler),
              options.timeout.value_or(impl_->options.request_timeout),
              options.traced,
              verb + ' ' + std::string(pattern),
              nullptr};
  std::vector<Route>& routes = impl_->routes;
  if (std::ranges::any_of(routes, [&](const Route& other) {
        return other.method == route.method && other.pattern.matches_same_paths(route.pattern);
      })) {
    throw std::invalid_argument(route.name + " has a handler");
  }
  route.metrics = std::make_unique<internal::RouteMetrics>(route.name);
  const auto place = std::ranges::find_if(
      routes, [&](const Route& other) { return route.pattern.outranks(other.pattern); });
  routes.insert(place, std::move(route));
}

void Router::files(std::string_view prefix, const std::string& folder) {
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  get(std::string(prefix) + "/{path...}",
      [files = internal::StaticFiles(folder)](const Request& request, Page& page) {
        files.serve(request.param("path"), request, page);
      });
}

void Router::use(Middleware middleware) { impl_->middleware.push_back(std::move(middleware)); }

void Router::on_error(ErrorHandler handler) { impl_->on_error = std::move(handler); }

void Router::trace(std::shared_ptr<TraceObserver> observer, Sampler sampler) {
  if (!observer) throw std::invalid_argument("Router::trace was given no observer");
  impl_->subscriptions.push_back({std::move(observer), std::move(sampler)});
}

void Router::serve(Request& request, Sink& sink) const { impl_->serve(request, sink); }

Router::Stats Router::stats() const { return {impl_->requests, impl_->failures}; }

}  // namespace fanout::web
