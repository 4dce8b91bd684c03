// Not a gRPC client, but the least that one must do: make the system calls, and copy each message
// once. It sends frames made beforehand, decodes no header and no message, and has no deadlines.

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "benchmarks/calls/meter.h"

namespace bench {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kHeaderSize = 9;
constexpr std::size_t kFrameSize = 16 << 10;
constexpr std::size_t kBatchSize = 256 << 10;
constexpr std::uint32_t kWindow = 1 << 30;

// In HPACK: first as literals that the server is to remember, and then by their indices.
constexpr auto kFirstHeaders =
    "\x83\x86\x44\x10/bench.Bench/Get\x41\x09localhost\x40\x02te\x08trailers\x5f\x10"
    "application/grpc\x40\x0cgrpc-timeout\x03"
    "10S"sv;
constexpr auto kLaterHeaders = "\x83\x86\xc2\xc1\xc0\xbf\xbe"sv;

std::string big_endian(std::size_t number) {
  const std::uint32_t swapped = htonl(number);
  return {reinterpret_cast<const char*>(&swapped), sizeof swapped};
}

std::uint32_t read_number(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const unsigned char byte : bytes) number = (number << 8) | byte;
  return number;
}

struct Page {
  Lane& lane;
  int calls_left = 0;
};

struct Call {
  Page* page;  // Null once it has ended.
  std::string reply;
};

class Connection {
 public:
  explicit Connection(const Workload& workload) : workload_(workload) {
    Request request = workload.request();
    request.set_id(1);
    request_ = '\0' + big_endian(request.ByteSizeLong()) + request.SerializeAsString();

    const std::string& target = workload.targets.front();
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons(std::stoi(target.substr(target.rfind(':') + 1)));
    if (connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
      fail("cannot connect");
    }
    const int on = 1;
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    add_frame(NGHTTP2_SETTINGS, 0, 0,
              std::string("\0\4"sv) + big_endian(kWindow) + std::string("\0\5"sv) +
                  big_endian(kBatchSize / 4));
    add_frame(NGHTTP2_WINDOW_UPDATE, 0, 0, big_endian(kWindow));
    // From here on the server's windows are taken to be wide enough.
    while (!greeted_) {
      if (send()) receive();
    }
  }

  void run(std::span<Lane> lanes) {
    std::deque<Page> pages;
    running_ = lanes.size();
    for (Lane& lane : lanes) start(pages.emplace_back(lane));
    while (running_ > 0) {
      if (send()) receive();
    }
  }

 private:
  void add_frame(char type, char flags, std::uint32_t stream, std::string_view payload) {
    output_.append(big_endian((payload.size() << 8) | type)).append(1, flags);
    output_.append(big_endian(stream)).append(payload);
  }

  void start(Page& page) {
    if (!page.lane.next_page()) return void(--running_);
    page.calls_left = workload_.calls;
    waiting_.insert(waiting_.end(), workload_.calls, &page);
  }

  void add_call(Page& page) {
    const std::uint32_t stream = first_stream_ + (2 * calls_.size());
    calls_.push_back({&page, {}});
    add_frame(NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, stream,
              stream == 1 ? kFirstHeaders : kLaterHeaders);
    for (std::size_t at = 0; at < request_.size(); at += kFrameSize) {
      add_frame(NGHTTP2_DATA, at + kFrameSize >= request_.size() ? NGHTTP2_FLAG_END_STREAM : 0,
                stream, std::string_view(request_).substr(at, kFrameSize));
    }
  }

  // Returns whether it is time to receive.
  bool send() {
    if (sent_ == output_.size()) output_.resize(sent_ = 0);
    for (; !waiting_.empty() && output_.size() < kBatchSize; waiting_.pop_front()) {
      add_call(*waiting_.front());
    }
    if (output_.empty()) return true;
    sent_ += std::max<ssize_t>(
        ::send(socket_, &output_[sent_], output_.size() - sent_, MSG_DONTWAIT), 0);
    if (sent_ == output_.size()) return waiting_.empty();
    pollfd ready{socket_, POLLIN | POLLOUT, 0};
    poll(&ready, 1, -1);
    return ready.revents != POLLOUT;
  }

  void receive() {
    const ssize_t size = recv(socket_, &input_[kept_], input_.size() - kept_, 0);
    if (size <= 0) fail("the connection was lost");
    std::string_view bytes(input_.data(), kept_ + size);
    while (bytes.size() >= kHeaderSize) {
      const std::size_t length = read_number(bytes.substr(0, 3));
      if (bytes.size() < kHeaderSize + length) break;
      take_frame(bytes[3], bytes[4], read_number(bytes.substr(5, 4)),
                 bytes.substr(kHeaderSize, length));
      bytes.remove_prefix(kHeaderSize + length);
    }
    kept_ = bytes.size();
    std::memmove(input_.data(), bytes.data(), bytes.size());
  }

  void take_frame(char type, char flags, std::uint32_t stream, std::string_view payload) {
    if (type == NGHTTP2_GOAWAY) fail("the server sent GOAWAY");
    if ((type == NGHTTP2_SETTINGS || type == NGHTTP2_PING) && flags == 0) {
      add_frame(type, NGHTTP2_FLAG_ACK, 0, type == NGHTTP2_PING ? payload : "");
    }
    greeted_ |= type == NGHTTP2_SETTINGS && flags == NGHTTP2_FLAG_ACK;
    if (type != NGHTTP2_DATA && type != NGHTTP2_HEADERS) return;
    Call& call = calls_.at((stream - first_stream_) / 2);
    if (type == NGHTTP2_DATA) return take_data(call, payload);
    if ((flags & NGHTTP2_FLAG_END_STREAM) == 0) return;
    if (std::ssize(call.reply) <= workload_.reply_bytes) fail("a reply is too short");
    spares_.emplace_back(std::move(call.reply)).clear();
    if (--call.page->calls_left == 0) start(*call.page);
    call.page = nullptr;
    for (; !calls_.empty() && calls_.front().page == nullptr; first_stream_ += 2) {
      calls_.pop_front();
    }
  }

  void take_data(Call& call, std::string_view payload) {
    if (call.reply.empty() && !spares_.empty()) {
      call.reply = std::move(spares_.back());
      spares_.pop_back();
    }
    call.reply.append(payload);
    window_used_ += payload.size();
    if (window_used_ < kWindow / 2) return;
    add_frame(NGHTTP2_WINDOW_UPDATE, 0, 0, big_endian(std::exchange(window_used_, 0)));
  }

  const Workload& workload_;
  const int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string request_;
  std::string output_ = NGHTTP2_CLIENT_MAGIC;
  std::size_t sent_ = 0;
  std::string input_ = std::string(kBatchSize, '\0');
  std::size_t kept_ = 0;  // The start of a frame, at the front of input_.
  std::size_t window_used_ = 0;
  std::deque<Page*> waiting_;  // Once for each call that is yet to be sent.
  std::deque<Call> calls_;     // By stream, from first_stream_ on.
  std::uint32_t first_stream_ = 1;
  std::vector<std::string> spares_;
  std::size_t running_ = 0;
  bool greeted_ = false;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const auto workload = bench::Workload::from_command_line(argc, argv);
  if (workload.targets.size() != 1 || workload.tls() || workload.threads || workload.messages > 0) {
    bench::fail("the floor is for unary calls from one thread to one plaintext server");
  }
  bench::Connection connection(workload);
  bench::measure(workload, [&](std::span<bench::Lane> lanes) { connection.run(lanes); });
}
