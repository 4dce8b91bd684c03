#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>

#include "fanout/base/hook.h"
#include "fanout/base/spares.h"
#include "fanout/loop/internal/context.h"
#include "fanout/loop/scope.h"
#include "fanout/web/internal/page/document.h"
#include "fanout/web/internal/page/output.h"
#include "fanout/web/page.h"

namespace fanout::web::internal {

// One attempt at answering a request: the state behind a Page and its parts. It lives on the stack
// of the request's coroutine.
class Response {
 public:
  Response(const Request& request, Sink& sink, bool may_gzip, Head head);
  Response(const Response&) = delete;
  Response& operator=(const Response&) = delete;
  ~Response();

  // Runs `handler` under a deadline, and ends the response. If it or a part fails, returns that
  // exception and leaves the sink as it is.
  std::exception_ptr run(absl::FunctionRef<void(Page&)> handler, Duration timeout);

  [[nodiscard]] bool has_sent_bytes() const { return output_.started(); }
  [[nodiscard]] std::size_t bytes_sent() const { return output_.bytes_sent(); }
  [[nodiscard]] bool is_frozen() const { return content_ != Content::kNone; }
  [[nodiscard]] const Head& head() const { return head_; }

  // The rest is for Page. `caller` names the function that throws if the head is frozen.
  Head& head(const char* caller);
  const std::string& nonce();

  // Suspends if much has been written that the reader has not taken.
  void keep_pace(const Part& part) {
    if (unpaced_bytes_ >= kMaxUnpacedBytes) catch_up(part);
  }

  template <class Append>
  void write_html(Part& part, Append append) {
    if (content_ != Content::kHtml) begin_html();
    std::string& text = Document::edit(part);
    const std::size_t size = text.size();
    append(text);
    wrote(text.size() - size);
  }

  void write_body(std::string_view content_type, std::string_view bytes);
  void run_part(Part& parent, bool deferred, const PartOptions& options,
                absl::FunctionRef<void(Page&)> render, const std::source_location& place);

 private:
  using Hook = fanout::internal::Hook;
  enum class Content : std::uint8_t { kNone, kHtml, kBody };
  struct Writer;

  static constexpr std::size_t kMaxUnpacedBytes = std::size_t{256} * 1024;

  void begin_html();
  void wrote(std::size_t bytes);
  void catch_up(const Part& part);
  void flush();
  void send(bool last);
  bool can_defer();
  void note_joining_parts();
  void part_failed(Part& part, const std::source_location& place);
  void wait_for_parts();
  void fail(std::exception_ptr failure);
  void cancel_if_read_only();

  const Request& request_;
  Sink& sink_;
  fanout::internal::Scheduler& scheduler_;
  const fanout::internal::SpanRef span_ = fanout::internal::current_context().span;
  Head head_;
  Output output_;
  Document document_;
  Content content_ = Content::kNone;
  std::string body_type_;
  std::string nonce_;
  std::optional<std::string> fill_nonce_;  // Set once a part has been deferred.
  std::string outgoing_;
  fanout::internal::spares::BufferLoan outgoing_loan_{outgoing_};
  fanout::internal::spares::BufferLoan text_loan_{document_.root().text};
  std::size_t unpaced_bytes_ = 0;
  Hook flush_{fanout::internal::Callback::to<&Response::flush>(this)};

  std::optional<Scope> scope_;
  std::exception_ptr failure_;
  bool a_part_was_cancelled_ = false;
  fanout::internal::List<Writer> writers_;
  bool has_nested_parts_ = false;
  fanout::internal::List<Hook> on_parts_ended_;
};

}  // namespace fanout::web::internal
