#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/base/hook.h"
#include "fanout/base/spares.h"
#include "fanout/loop/internal/context.h"
#include "fanout/loop/internal/wait_list.h"
#include "fanout/loop/internal/waiter.h"
#include "fanout/loop/scope.h"
#include "fanout/web/internal/page/document.h"
#include "fanout/web/internal/page/response_encoder.h"
#include "fanout/web/page.h"

// This folder turns what a handler and its parts write into the bytes of a response. A Page appends
// to a Part of the Document, which knows in what order text may leave. At the end of each turn of
// the loop, ResponseWriter takes what may go, and ResponseEncoder compresses it and gives it to the
// Sink.
namespace fanout::web::internal {

class EventStream;

// One attempt at answering a request: the state behind a Page and its parts. It lives on the stack
// of the request's coroutine.
class ResponseWriter {
 public:
  ResponseWriter(const Request& request, Sink& sink, bool may_gzip, ResponseHead head);
  ResponseWriter(const ResponseWriter&) = delete;
  ResponseWriter& operator=(const ResponseWriter&) = delete;
  ~ResponseWriter();

  // Runs `handler` under a deadline, and ends the response. If it or a part fails, returns that
  // exception. The caller then aborts the sink if bytes have been sent, or else sends an error
  // page.
  std::exception_ptr run(absl::FunctionRef<void(Page&)> handler, Duration timeout);

  [[nodiscard]] bool has_sent_bytes() const { return encoder_.started(); }
  [[nodiscard]] std::size_t bytes_sent() const { return encoder_.bytes_sent(); }
  [[nodiscard]] bool is_frozen() const { return content_ != Content::kNone; }
  [[nodiscard]] const ResponseHead& head() const { return head_; }

  // The middleware has set its headers, and the route's handler is next.
  void note_handler_begins() { head_.middleware_cookies = count_cookies(head_.headers); }

  // The head for an error page in place of this response. `deliberate` is for an HttpError.
  [[nodiscard]] ResponseHead error_head(int status, bool deliberate) const {
    return head_for_error(head_, status, deliberate && !is_frozen());
  }

  // For Page. `caller` names the function that throws if the head is frozen.
  ResponseHead& head(const char* caller);
  const std::string& nonce();
  void set_failure_notice(std::string_view html) { failure_notice_ = html; }

  // Back-pressure. Suspends if much has been written that the reader has not taken, or that waits
  // behind an unfinished part.
  void keep_pace(const Part& part) {
    if (is_ahead_of_reader() || document_.is_full()) catch_up(part);
  }

  template <class Append>
  void write_html(Part& part, Append append) {
    if (content_ != Content::kHtml) begin_html();
    write(part, append);
  }

  void write_body(Part& part, std::string_view content_type, std::string_view bytes);

  // For parts.cc. The response does not end until each part that has begun has ended.
  [[nodiscard]] const Request& request() const { return request_; }
  [[nodiscard]] Sink& sink() const { return sink_; }
  [[nodiscard]] bool can_defer();
  void begin_section(Part& parent, Part& part);
  void begin_block(Part& parent, Part& part, Block::Kind kind, std::string placeholder,
                   std::optional<std::string> fallback);
  bool defer_the_rest(Part& part);
  void end_part(Part& part);
  void note_cancelled_part() { a_part_was_cancelled_ = true; }

  // The response lacks something, so no shared cache may keep it.
  void note_degraded();

  // Shows the nearest fallback around `block`. If there is none, returns false.
  [[nodiscard]] bool show_fallback(const std::shared_ptr<Block>& block);

  // Fails the page: nothing more of it is sent.
  void fail(std::exception_ptr failure);

 private:
  using Callback = fanout::internal::Callback;
  using BufferLoan = fanout::internal::spares::BufferLoan;
  using Hook = fanout::internal::Hook;

  enum class Content : std::uint8_t {
    kNone,
    kUndecided,  // A part has begun, and may yet write either.
    kHtml,
    kBody,
  };

  // A writer that waits for the parts before it.
  struct PausedWriter : fanout::internal::Waiter {
    explicit PausedWriter(const Part& written)
        : Waiter("the parts of the page before it"), part(written) {}

    const Part& part;
  };

  static constexpr std::size_t kMaxUnpacedBytes = std::size_t{256} * 1024;

  void begin_html();
  void begin_body(std::string_view content_type);
  void note_part_begun();
  void wait_for_parts();

  template <class Append>
  void write(Part& part, Append append) {
    if (!text_loan_) text_loan_.emplace(document_.root().segment->text, BufferLoan::Term::kBrief);
    wrote(Document::write(part, append));
  }
  void wrote(std::size_t bytes) {
    if (head_.held) return;
    written_bytes_ += bytes;
    if (!flush_.linked()) schedule_flush();
  }
  void schedule_flush();

  void catch_up(const Part& part);
  [[nodiscard]] bool is_ahead_of_reader() const {
    return written_bytes_ - paced_bytes_ >= kMaxUnpacedBytes;
  }
  void wait_for_reader();
  [[nodiscard]] bool must_pause(const Part& part) const;
  void resume_writers();

  [[nodiscard]] bool is_held_for_caches() const;
  void flush();
  void send(bool last);
  void send_bytes(std::string_view bytes, bool last);
  void send_heartbeat();
  void send_the_rest();
  void send_failure_notice();

  [[nodiscard]] bool is_read_only() const;
  void cancel_if_read_only();
  void end_early();
  [[nodiscard]] bool is_expected_end(const std::exception_ptr& failure) const;

  const Request& request_;
  Sink& sink_;
  fanout::internal::Scheduler& scheduler_;
  const fanout::internal::SpanRef span_ = fanout::internal::current_context().span;
  ResponseHead head_;
  ResponseEncoder encoder_;
  Document document_;
  Content content_ = Content::kNone;
  std::string body_type_;
  std::optional<std::string> failure_notice_;
  std::optional<FillWriter> fills_;      // Set once a part has been deferred.
  std::optional<BufferLoan> text_loan_;  // The handler's buffer, from a write to the next flush.
  std::size_t written_bytes_ = 0;
  std::size_t paced_bytes_ = 0;  // What had been written when the last finished drain began.
  Hook flush_{Callback::to<&ResponseWriter::flush>(this)};
  fanout::internal::List<PausedWriter> paused_;

  std::optional<Scope> scope_;
  std::exception_ptr failure_;
  bool ended_early_ = false;  // The handler was cancelled because its work is done.
  bool a_part_was_cancelled_ = false;
  bool degraded_too_late_ = false;  // After a head that invited shared caches had gone.
  std::size_t open_parts_ = 0;
  fanout::internal::WaitList waiting_for_parts_;
  std::unique_ptr<EventStream> events_;  // Null for any other content.
};

}  // namespace fanout::web::internal
