#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/web/request.h"

namespace fanout::web::internal {

// Reads HTTP/1 requests, one after another, straight into a Request. Beast does the parsing.
class RequestParser {
 public:
  // kIdle lasts until the first byte of a request. Blank lines between requests do not count.
  enum class State : std::uint8_t { kIdle, kHead, kBody, kComplete, kRefused };

  // Called once a head has been accepted. It may give a limit for that request's body, in place of
  // `max_body_bytes`.
  using OnHead = std::function<std::optional<std::size_t>()>;

  RequestParser(Request& request, std::size_t max_header_bytes, std::size_t max_body_bytes,
                OnHead on_head = {});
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
  [[nodiscard]] int refusal_status() const { return refusal_status_; }
  [[nodiscard]] std::string_view refusal_reason() const { return refusal_reason_; }

  // From kBody on.
  [[nodiscard]] bool is_http_1_1() const;
  [[nodiscard]] bool keep_alive() const;

 private:
  class Beast;

  void check_head();
  void limit_body();
  void refuse_body();
  void refuse(int status, std::string reason);

  Request& request_;
  std::size_t max_header_bytes_;
  std::size_t max_body_bytes_;
  OnHead on_head_;
  std::unique_ptr<Beast> beast_;
  State state_ = State::kIdle;
  std::size_t body_limit_ = 0;
  std::size_t head_bytes_ = 0;
  int refusal_status_ = 0;
  std::string refusal_reason_;
};

}  // namespace fanout::web::internal
