#pragma once

#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "tests/client/http2/frames.h"

// An HTTP/2 server that does only what a test tells it to, step by step, from the test's own
// coroutine. While a step waits, the loop runs and virtual time stands still. A step that has
// waited for half a minute throws.
namespace fanout::test {

struct Frame {
  std::uint8_t type = 0;
  std::uint8_t flags = 0;
  int stream = 0;
  std::string payload;
  Fields fields;  // Of a header block.
};

struct Request {
  int stream = 0;
  Fields fields;
  std::string body;

  // The first value, or "(none)".
  std::string field(std::string_view name) const;
};

class PeerConnection {
 public:
  explicit PeerConnection(int socket);
  PeerConnection(const PeerConnection&) = delete;
  PeerConnection& operator=(const PeerConnection&) = delete;
  ~PeerConnection() { close(); }

  // What a client that has gone cannot take is dropped.
  void send(std::string_view bytes) const;
  void close();

  // Sends SETTINGS_HEADER_TABLE_SIZE, and holds the client to it.
  void set_table_size(std::uint32_t bytes);

  // Waits for a frame of this type, on this stream if one is given. Others stay for later.
  Frame take(std::uint8_t type, int stream = 0);

  // For HTTP/1.1, in place of all else: waits for `end`, and takes the bytes up to and with it.
  std::string take_bytes(std::string_view end);

  // Waits for a request, to its end.
  Request request();

  // Takes a request and replies with its message, which it also returns, with its prefix.
  std::string echo();

  // These look at what has arrived so far, and do not wait.
  int count(std::uint8_t type);  // Of frames that are not taken.
  bool closed_by_client();
  std::int64_t granted(int stream);  // All the window that the client has given to the stream.
  std::size_t bytes_received();
  std::int64_t setting(nghttp2_settings_id id);  // Zero if the client has not sent it.

  // The client's end, which is in this process too. Only for TCP.
  int client_socket() const;

 private:
  void receive_bytes();
  void receive();
  void parse_frames();
  void note(Frame frame);
  Fields inflate(std::string_view block);

  int socket_;
  bool ended_ = false;
  std::size_t received_ = 0;
  std::size_t preface_left_ = NGHTTP2_CLIENT_MAGIC_LEN;
  std::string unparsed_;
  Frame header_block_;
  std::list<Frame> frames_;
  std::map<std::uint32_t, std::int64_t> settings_ = {
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, NGHTTP2_INITIAL_WINDOW_SIZE}};
  std::map<int, std::int64_t> window_updates_;
  std::unique_ptr<nghttp2_hd_inflater, void (*)(nghttp2_hd_inflater*)> inflater_;
};

class Peer {
 public:
  // What is written to a Unix socket can be read at once, which virtual time relies on.
  enum class Kind : std::uint8_t { kUnix, kTcp, kRefusing };

  explicit Peer(Kind kind = Kind::kUnix);
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  const std::string& target() const { return target_; }

  // Ends the refusing.
  void listen() const;

  // Waits for a connection, which lives as long as the peer. accept() also sends the first
  // SETTINGS, with wide windows unless `values` say otherwise.
  PeerConnection& accept(Settings values = {});
  PeerConnection& accept_silently();

  // Whether a connection waits to be accepted.
  bool called() const;

 private:
  int socket_;
  std::string target_;
  std::list<PeerConnection> connections_;
};

}  // namespace fanout::test
