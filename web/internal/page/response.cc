#include "fanout/web/internal/page/response.h"
#include "fanout/base/ascii.h"

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/waiter.h"
#include "fanout/loop/log.h"
#include "fanout/loop/loop.h"
#include "fanout/proxy/internal/tracing/recorder.h"
#include "fanout/web/internal/page/script_policy.h"

namespace fanout::web::internal {
namespace {

using fanout::internal::edit_own_span;
using fanout::internal::Scheduler;
using fanout::internal::State;
using fanout::internal::TaskCore;

constexpr std::string_view kHtmlType = "text/html; charset=utf-8";

Scheduler& loop_of_caller() {
  if (fanout::internal::this_thread().coroutine == nullptr) {
    throw std::logic_error("a page is served from a coroutine; use Loop::run or Loop::spawn");
  }
  return *Scheduler::current();
}

// Whether the task that writes `part` waits for a deferred part inside it, as it does in ~Task when
// its function has come to its end.
bool is_joining(const Part& part) {
  if (part.writer == nullptr || part.kind == Part::Kind::kWhole) return false;
  std::vector<State*> awaited;
  static_cast<const State*>(part.writer)->list_blockers(awaited);
  return !awaited.empty() && std::ranges::any_of(part.pieces, [&](const Part::Piece& piece) {
    return piece.child->writer == awaited.front() &&
           (piece.child->kind == Part::Kind::kDeferred || is_joining(*piece.child));
  });
}

}  // namespace

// A part whose task is running. It lies on that task's stack.
struct Response::Writer : fanout::internal::Link {
  Writer(Response& owner, Part& written) : response(owner), part(written) {
    part.writer = static_cast<const State*>(TaskCore::current());
    response.writers_.push_back(*this);
  }

  ~Writer() {
    part.writer = nullptr;
    unlink();
    response.wrote(0);
    if (response.writers_.empty()) run_all(response.on_parts_ended_);
  }

  Response& response;
  Part& part;
};

Response::Response(const Request& request, Sink& sink, bool may_gzip, Head head)
    : request_(request),
      sink_(sink),
      scheduler_(loop_of_caller()),
      head_(std::move(head)),
      output_(request, sink, may_gzip) {}

Response::~Response() { sink_.on_peer_left(nullptr); }

std::exception_ptr Response::run(absl::FunctionRef<void(Page&)> handler, Duration timeout) {
  scope_.emplace(ScopeOptions{.timeout = timeout});
  sink_.on_peer_left([this] { cancel_if_read_only(); });
  if (sink_.peer_has_left()) cancel_if_read_only();
  try {
    Page page(*this, document_.root());
    handler(page);
  } catch (...) {
    fail(std::current_exception());
  }
  wait_for_parts();
  // ~Task hides a cancellation from the handler, but the page has a hole in it.
  if (a_part_was_cancelled_ && cancelled()) fail(std::make_exception_ptr(Cancelled()));
  flush_.unlink();
  if (!failure_) send(/*last=*/true);
  return failure_;
}

// A task that was moved out of the handler still writes to this object.
void Response::wait_for_parts() {
  if (writers_.empty()) return;
  fanout::internal::Waiter waiter;
  on_parts_ended_.push_back(waiter);
  waiter.wait_uninterruptibly();
}

void Response::fail(std::exception_ptr failure) {
  if (!failure_) failure_ = std::move(failure);
  cancel_if_read_only();
}

void Response::cancel_if_read_only() {
  if (request_.method() == "GET" || request_.method() == "HEAD") scope_->cancel();
}

Head& Response::head(const char* caller) {
  if (is_frozen()) {
    throw std::logic_error(std::string("Page::") + caller +
                           " came after the first write, which freezes status and headers");
  }
  return head_;
}

const std::string& Response::nonce() {
  if (nonce_.empty()) nonce_ = random_token();
  return nonce_;
}

void Response::begin_html() {
  if (content_ == Content::kBody) throw std::logic_error("a page cannot have HTML after body()");
  content_ = Content::kHtml;
}

void Response::write_body(std::string_view content_type, std::string_view bytes) {
  if (content_ == Content::kNone) {
    if (content_type.empty()) throw std::invalid_argument("Page::body needs a content type");
    const bool lacks_charset = ascii::begins_with(content_type, "text/") &&
                               content_type.find(';') == std::string_view::npos;
    head_.headers.set("Content-Type",
                      std::string(content_type) + (lacks_charset ? "; charset=utf-8" : ""));
    body_type_ = content_type;
    content_ = Content::kBody;
  } else if (content_ == Content::kHtml || content_type != body_type_) {
    throw std::logic_error("Page::body came after HTML, or after a body of another type");
  }
  document_.root().text += bytes;
  wrote(bytes.size());
}

void Response::wrote(std::size_t bytes) {
  if (head_.held) return;
  unpaced_bytes_ += bytes;
  if (!flush_.linked()) scheduler_.at_end_of_turn(flush_);
}

void Response::catch_up(const Part& part) {
  // Other parts are held back until they end, and a slow reader must not use up their timeout.
  for (const Part* outer = &part; outer != nullptr; outer = outer->parent) {
    if (outer->kind != Part::Kind::kStreamed) return;
  }
  unpaced_bytes_ = 0;
  flush();
  sink_.drain();
  yield();
}

void Response::flush() {
  if (failure_) return;
  try {
    send(/*last=*/false);
  } catch (...) {
    fail(std::current_exception());
  }
}

void Response::send(bool last) {
  if (last) document_.advance(document_.root(), Part::Progress::kDone);
  if (has_nested_parts_) note_joining_parts();
  outgoing_.clear();
  document_.take(outgoing_, fill_nonce_ ? std::string_view(*fill_nonce_) : "");
  // An empty body() is how an event stream sends its head before the first event.
  const bool opens_body = content_ == Content::kBody && !output_.started();
  if (outgoing_.empty() && !last && !opens_body) return;
  if (span_) span_.recorder->add(Trace::Flush{now(), outgoing_.size()});
  output_.send(head_, content_ == Content::kHtml ? kHtmlType : body_type_, outgoing_, last);
}

void Response::note_joining_parts() {
  for (const Writer* writer = writers_.front(); writer != nullptr;
       writer = writers_.next(*writer)) {
    if (!writer->part.pieces.empty() && is_joining(writer->part)) {
      document_.advance(writer->part, Part::Progress::kJoining);
    }
  }
}

bool Response::can_defer() {
  if (fill_nonce_ || head_.in_order) return !head_.in_order;
  if (!is_crawler(request_.header("User-Agent"))) fill_nonce_ = inline_script_nonce(head_.headers);
  head_.in_order = !fill_nonce_;
  return !head_.in_order;
}

void Response::run_part(Part& parent, bool deferred, const PartOptions& options,
                        absl::FunctionRef<void(Page&)> render, const std::source_location& place) {
  if (content_ != Content::kHtml) begin_html();
  Part::Kind kind = options.fallback.text() ? Part::Kind::kWhole : Part::Kind::kStreamed;
  if (deferred && can_defer()) kind = Part::Kind::kDeferred;
  has_nested_parts_ |= parent.parent != nullptr;
  Part& part =
      document_.add(parent, kind, options.placeholder.text().value_or(""), options.fallback.text());
  const Writer writer(*this, part);
  edit_own_span([&](Trace::Span& span) {
    span.kind = kind == Part::Kind::kDeferred ? Trace::Span::Kind::kDeferredPart
                                              : Trace::Span::Kind::kSection;
  });
  wrote(0);
  try {
    std::optional<Scope> scope;
    if (options.timeout) scope.emplace(ScopeOptions{.timeout = options.timeout});
    Page page(*this, part);
    render(page);
  } catch (const Cancelled&) {
    a_part_was_cancelled_ = true;
    if (!part.fallback && kind == Part::Kind::kDeferred) part.fallback = "";
    if (!part.fallback || !document_.fail(part)) document_.advance(part, Part::Progress::kDone);
    throw;
  } catch (...) {
    return part_failed(part, place);
  }
  document_.advance(part, Part::Progress::kDone);
}

void Response::part_failed(Part& part, const std::source_location& place) {
  const Error error = fanout::internal::current_error();
  edit_own_span([&](Trace::Span& span) { span.status = error.status().code(); });
  if (!document_.fail(part)) return fail(std::current_exception());
  fanout::internal::report(Diagnostic::Kind::kWarning,
                           request_.method() + ' ' + std::string(request_.path()) +
                               ": a part shows its fallback: " + error.what(),
                           place);
}

}  // namespace fanout::web::internal
