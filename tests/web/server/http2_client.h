#pragma once

#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/web/support/http.h"

namespace fanout::test {

// A response on one stream, as far as it has arrived.
struct StreamReply {
  std::vector<std::pair<int, web::Headers>> interim;
  int status = 0;
  web::Headers headers;
  std::string body;  // As it was sent.
  web::Headers trailers;
  bool complete = false;
  std::optional<std::uint32_t> reset;
  std::size_t window_given = 0;  // For the request's body, beyond the first.
};

// A blocking HTTP/2 client that sends just the frames that it is told to, and answers only
// settings and pings.
class Http2Client {
 public:
  using Fields = std::vector<std::pair<std::string, std::string>>;

  struct Goaway {
    std::int32_t last_stream = 0;
    std::uint32_t error = 0;
  };

  // The server may send `window` bytes on each stream.
  explicit Http2Client(int port, std::uint32_t window = 1 << 30);

  static std::string frame(int type, int flags, std::int32_t id, std::string_view payload = {});
  static std::string number(std::uint32_t value);

  // The frames that open the next stream, which is then last_id().
  std::string head(const std::string& method, const std::string& path, const Fields& fields,
                   bool last);
  [[nodiscard]] std::int32_t last_id() const { return last_id_; }

  void send(std::string_view bytes) const { wire_.send(bytes); }
  std::int32_t get(const std::string& path, const Fields& fields = {});
  std::int32_t begin_post(const std::string& path, const Fields& fields = {});
  void send_data(std::int32_t id, std::string_view bytes, bool last) const;
  void reset(std::int32_t id) const {
    send(frame(NGHTTP2_RST_STREAM, 0, id, number(NGHTTP2_CANCEL)));
  }
  void widen(std::int32_t id, std::uint32_t bytes) const {
    send(frame(NGHTTP2_WINDOW_UPDATE, 0, id, number(bytes)));
  }

  // False if the connection ends first.
  bool read_until(const std::function<bool()>& condition);
  void read_to_end() {
    read_until([] { return false; });
  }
  const StreamReply& read_reply(std::int32_t id);
  const StreamReply& read_text(std::int32_t id, std::string_view text);

  std::map<std::int32_t, StreamReply> replies;
  std::vector<Goaway> goaways;
  bool answers_pings = true;

 private:
  bool read_frame();
  void read_block(StreamReply& reply, std::string_view block);

  HttpClient wire_;
  std::int32_t last_id_ = -1;
  std::string block_;
  std::unique_ptr<nghttp2_hd_deflater, void (*)(nghttp2_hd_deflater*)> deflater_;
  std::unique_ptr<nghttp2_hd_inflater, void (*)(nghttp2_hd_inflater*)> inflater_;
};

}  // namespace fanout::test
