#include "fanout/web/internal/server/request_parser.h"

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/version.hpp>
#include <limits>
#include <stdexcept>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/base/spares.h"

namespace fanout::web::internal {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using View = boost::beast::string_view;

// The host and port of a target such as "http://host/path", which a proxy may send.
std::string_view authority_of(std::string_view target) {
  if (target.starts_with('/') || target.find("://") == std::string_view::npos) return {};
  target.remove_prefix(target.find("://") + 3);
  return target.substr(0, target.find_first_of("/?"));
}

}  // namespace

// Takes what Beast finds of one message into a Request, and counts the headers that may come only
// once.
class RequestParser::Beast final : public http::basic_parser<true>,
                                   public fanout::internal::spares::Allocated {
 public:
  Beast(Request& request, Consumer* consumer) : request_(request), consumer_(consumer) {}

  int version = 0;
  int host_headers = 0;
  int transfer_encodings = 0;

 private:
  void on_request_impl(http::verb /*verb*/, View method, View target, int http_version,
                       error_code& /*error*/) override {
    request_.reset(method, target);
    authority_ = authority_of(target);
    version = http_version;
  }

  void on_field_impl(http::field field, View name, View value, error_code& error) override {
    if (in_body_) return;  // A trailer must not pass for a header.
    if (field == http::field::host) ++host_headers;
    if (field == http::field::host && !authority_.empty()) value = authority_;
    if (field == http::field::transfer_encoding) ++transfer_encodings;
    try {
      request_.add_header(name, value);
    } catch (const std::invalid_argument&) {
      error = http::error::bad_field;
    }
  }

#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(http::field /*field*/, View /*name*/, View /*value*/,
                             error_code& /*error*/) override {}
#endif

  void on_header_impl(error_code& /*error*/) override { in_body_ = true; }

  std::size_t on_body_impl(View bytes, error_code& /*error*/) override {
    consumer_ != nullptr ? consumer_->take_body(bytes) : request_.append_body(bytes);
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*remain*/, View bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int /*code*/, View /*reason*/, int /*version*/,
                        error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, View /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  Request& request_;
  Consumer* consumer_;
  std::string authority_;  // Takes the place of Host (RFC 9112, section 3.2.2).
  bool in_body_ = false;
};

RequestParser::RequestParser(Request& request, std::size_t max_header_bytes,
                             std::size_t max_body_bytes)
    : request_(request), max_header_bytes_(max_header_bytes), body_limit_(max_body_bytes) {
  reset();
}

RequestParser::RequestParser(Request& request, std::size_t max_header_bytes, Consumer& consumer)
    : request_(request), max_header_bytes_(max_header_bytes), consumer_(&consumer) {
  begin();
}

RequestParser::~RequestParser() = default;

void RequestParser::reset() {
  request_.reset("", "");
  begin();
}

void RequestParser::begin() {
  beast_ = std::make_unique<Beast>(request_, consumer_);
  Beast& parser = *beast_;
  parser.header_limit(std::min<std::size_t>(max_header_bytes_, UINT32_MAX));
  // The real limit depends on the route, and so must wait for the head.
  parser.body_limit(std::numeric_limits<std::uint64_t>::max());
  state_ = State::kIdle;
  head_bytes_ = 0;
}

bool RequestParser::is_http_1_1() const { return beast_->version == 11; }
bool RequestParser::keep_alive() const { return beast_->keep_alive(); }

void RequestParser::feed(std::string_view& input) {
  Beast& parser = *beast_;
  // Some clients send a blank line after a body.
  if (state_ == State::kIdle) {
    input.remove_prefix(std::min(input.find_first_not_of("\r\n"), input.size()));
    if (!input.empty()) state_ = State::kHead;
  }
  error_code error;
  while (!input.empty() && !error && (state_ == State::kHead || state_ == State::kBody)) {
    const std::size_t used = parser.put(boost::asio::buffer(input.data(), input.size()), error);
    input.remove_prefix(used);
    if (state_ == State::kHead) head_bytes_ += used;
    if (error) break;
    if (state_ == State::kHead && parser.is_header_done()) check_head();
    if (state_ == State::kBody && parser.is_done()) state_ = State::kComplete;
  }

  // Beast limits neither a chunk's extensions and trailers, nor a head that comes in many reads.
  const bool wants_more = error == http::error::need_more;
  const std::size_t line_bytes = wants_more ? input.size() : 0;
  if (error == http::error::header_limit || head_bytes_ > max_header_bytes_ ||
      line_bytes >= max_header_bytes_) {
    refuse(Refusal::kHeaderTooLarge, too_large("header", max_header_bytes_));
  } else if (error == http::error::body_limit) {
    refuse(Refusal::kBodyTooLarge, too_large("body", body_limit_));
  } else if (error && !wants_more) {
    refuse(Refusal::kMalformed, "The request is malformed: " + error.message() + ".");
  }
}

void RequestParser::check_head() {
  Beast& parser = *beast_;
  state_ = State::kBody;
  if (parser.host_headers > 1 || (parser.host_headers == 0 && is_http_1_1())) {
    refuse(Refusal::kMalformed, "The request needs exactly one Host header.");
  }
  // If we and a proxy in front could disagree on where the body ends, it might smuggle a request.
  if (parser.transfer_encodings > 0 &&
      (parser.transfer_encodings > 1 || !is_http_1_1() ||
       !ascii::equal_ignoring_case(request_.header("Transfer-Encoding"), "chunked"))) {
    refuse(Refusal::kMalformed, "The only Transfer-Encoding accepted is chunked, in HTTP/1.1.");
  }
  if (state_ != State::kBody) return;
  if (consumer_ != nullptr) body_limit_ = consumer_->take_head();
  if (parser.content_length().value_or(0) > body_limit_) {
    return refuse(Refusal::kBodyTooLarge, too_large("body", body_limit_));
  }
  parser.body_limit(body_limit_);  // For chunks.
}

void RequestParser::refuse(Refusal refusal, std::string reason) {
  state_ = State::kRefused;
  refusal_ = refusal;
  refusal_reason_ = std::move(reason);
}

}  // namespace fanout::web::internal
