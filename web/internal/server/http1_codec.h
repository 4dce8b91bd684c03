#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/web/internal/server/http1_framer.h"
#include "fanout/web/internal/server/request_parser.h"
#include "fanout/web/internal/server/server_request.h"

namespace fanout::web::internal {

// HTTP/1.0 and 1.1 on a ServerConnection: one request at a time, each answered before the next is
// parsed. It keeps reading meanwhile, which is how it learns that the client has gone.
class Http1Codec final : public ServerCodec {
 public:
  explicit Http1Codec(ServerConnection& connection) : connection_(connection) {}

  void received(std::string_view bytes) override;
  void input_ended() override;
  void writable() override;
  void retire() override { is_retired_ = true; }
  void timed_out() override { connection_.finish(/*linger=*/false); }
  void evict() override;
  [[nodiscard]] bool close_would_mislead() const override;
  void abandon_requests() override;

 private:
  class Http1Request final : public ServerRequest, RequestParser::Consumer {
   public:
    explicit Http1Request(Http1Codec& codec);

    void write(std::string_view bytes, bool last) override;
    void abort() override { is_aborted_ = true; }
    void drain() override;

   private:
    friend class Http1Codec;

    [[nodiscard]] bool wants_input() const;
    void feed(std::string_view& input);

    std::size_t take_head() override { return head_received(); }
    void take_body(std::string_view bytes) override;

    void begin_response(int status, const Headers& headers,
                        std::optional<std::size_t> length) override;
    TimePoint arrival() override;
    [[nodiscard]] bool is_alone() const override { return true; }
    void body_was_read(std::size_t /*bytes*/) override { codec_.advance(); }
    void answered() override { codec_.advance(); }

    Http1Codec& codec_;
    RequestParser parser_;
    std::optional<Http1Framer> framer_;  // Once the response has begun.
    bool has_body_ = false;
    bool is_aborted_ = false;
  };

  void advance(std::string_view fresh = {});
  void take_steps(std::string_view& input);
  void end_request(bool has_more_input);
  void plan_reads();

  ServerConnection& connection_;
  std::string unparsed_;
  std::size_t read_bytes_ = 2048;
  std::size_t held_bytes_ = 0;  // For those two.
  bool is_advancing_ = false;
  bool input_has_ended_ = false;
  bool is_retired_ = false;
  bool has_answered_ = false;
  std::optional<Http1Request> request_;
};

}  // namespace fanout::web::internal
