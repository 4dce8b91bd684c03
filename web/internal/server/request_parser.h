#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "fanout/web/internal/server/refusals.h"
#include "fanout/web/request.h"

namespace fanout::web::internal {

// Reads HTTP/1 requests, one after another, straight into a Request. Beast does the parsing.
class RequestParser {
 public:
  // kIdle lasts until the first byte of a request. Blank lines between requests do not count.
  enum class State : std::uint8_t { kIdle, kHead, kBody, kComplete, kRefused };

  class Consumer {
   public:
    // The head has been accepted. Returns the limit on the body.
    virtual std::size_t take_head() = 0;
    virtual void take_body(std::string_view bytes) = 0;

   protected:
    ~Consumer() = default;
  };

  // The body goes into the Request, or else to `consumer`.
  RequestParser(Request& request, std::size_t max_header_bytes, std::size_t max_body_bytes);
  RequestParser(Request& request, std::size_t max_header_bytes, Consumer& consumer);
  ~RequestParser();
  RequestParser(const RequestParser&) = delete;
  RequestParser& operator=(const RequestParser&) = delete;

  // Starts on the next request.
  void reset();

  // Takes what it can from the front of `input`. The rest must be offered again, with more.
  void feed(std::string_view& input);

  [[nodiscard]] State state() const { return state_; }

  // About how much memory the Request holds, for its head and in all. The path counts twice, since
  // it is also kept in normal form, which can be nine times as long as what was sent.
  [[nodiscard]] std::size_t head_bytes() const { return head_bytes_ + request_.path().size(); }
  [[nodiscard]] std::size_t request_bytes() const { return head_bytes() + request_.body().size(); }

  // In kRefused: the status to answer with, and why.
  [[nodiscard]] Refusal refusal() const { return refusal_; }
  [[nodiscard]] int refusal_status() const { return status_of(refusal_); }
  [[nodiscard]] std::string_view refusal_reason() const { return refusal_reason_; }

  // From kBody on.
  [[nodiscard]] bool is_http_1_1() const;
  [[nodiscard]] bool keep_alive() const;

 private:
  class Beast;

  void check_head();
  void begin();
  void refuse(Refusal refusal, std::string reason);

  Request& request_;
  std::size_t max_header_bytes_;
  std::size_t body_limit_ = 0;
  Consumer* consumer_ = nullptr;
  std::unique_ptr<Beast> beast_;
  State state_ = State::kIdle;
  std::size_t head_bytes_ = 0;
  Refusal refusal_ = Refusal::kMalformed;
  std::string refusal_reason_;
};

}  // namespace fanout::web::internal
