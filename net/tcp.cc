#include "fanout/net/tcp.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <chrono>

namespace fanout::internal {

Duration time_since_last_byte(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  return std::chrono::milliseconds(info.tcpi_last_data_recv);
}

bool peer_has_closed(int socket) {
  pollfd question{.fd = socket, .events = POLLRDHUP, .revents = 0};
  return poll(&question, 1, /*timeout=*/0) > 0;
}

std::optional<std::size_t> unacknowledged_bytes(int socket) {
  int bytes = 0;
  if (ioctl(socket, SIOCOUTQ, &bytes) != 0) return std::nullopt;
  return static_cast<std::size_t>(bytes);
}

void reset_on_close(int socket) {
  const linger no_linger{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket, SOL_SOCKET, SO_LINGER, &no_linger, sizeof no_linger);
}

}  // namespace fanout::internal
