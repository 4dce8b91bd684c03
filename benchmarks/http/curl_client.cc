// The libcurl peer: the multi interface, with handles, buffers and messages that are all reused. It
// decodes with fanout's JSON parser, which is several times as fast as Protocol Buffers' own.

#include <absl/flags/flag.h>
#include <curl/curl.h>
#include <sys/epoll.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "benchmarks/calls/meter.h"
#include "benchmarks/http/item.h"
#include "fanout/json/parse.h"

ABSL_FLAG(bool, epoll, false, "drive it by curl_multi_socket_action, not curl_multi_poll");

namespace bench {
namespace {

struct Page;

struct Transfer {
  CURL* handle = curl_easy_init();
  Page* page = nullptr;
  std::uint32_t id = 0;
  std::string body;
  Item item;
};

struct Page {
  Lane* lane = nullptr;
  std::deque<Transfer> transfers;
  int unfinished = 0;
};

class CurlClient {
 public:
  explicit CurlClient(const Workload& workload)
      : pages_(workload.pages), base_(url_of(workload) + "/items/") {
    curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, 2L * workload.pages * workload.calls);
    if (uses_epoll_) {
      curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, watch_socket);
      curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
    }
    for (Page& page : pages_) {
      for (int i = 0; i < workload.calls; ++i)
        set_up(page.transfers.emplace_back(), page, workload);
    }
  }

  void run(std::span<Lane> lanes) {
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      pages_[i].lane = &lanes[i];
      start(pages_[i]);
    }
    while (pages_in_flight_ > 0) {
      uses_epoll_ ? step_by_epoll() : step_by_poll();
      int left = 0;
      while (const CURLMsg* message = curl_multi_info_read(multi_, &left)) finish(*message);
    }
  }

 private:
  static std::size_t take(char* bytes, std::size_t /*one*/, std::size_t size, void* body) {
    static_cast<std::string*>(body)->append(bytes, size);
    return size;
  }

  static int watch_socket(CURL* /*handle*/, curl_socket_t socket, int what, void* self,
                          void* known) {
    const auto& client = *static_cast<CurlClient*>(self);
    epoll_event event{.events = 0, .data = {.fd = socket}};
    if (what == CURL_POLL_REMOVE) {
      epoll_ctl(client.epoll_, EPOLL_CTL_DEL, socket, &event);
      return 0;
    }
    if ((what & CURL_POLL_IN) != 0) event.events |= EPOLLIN;
    if ((what & CURL_POLL_OUT) != 0) event.events |= EPOLLOUT;
    epoll_ctl(client.epoll_, known != nullptr ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, socket, &event);
    curl_multi_assign(client.multi_, socket, self);
    return 0;
  }

  void set_up(Transfer& transfer, Page& page, const Workload& workload) const {
    transfer.page = &page;
    CURL* handle = transfer.handle;
    curl_easy_setopt(handle, CURLOPT_PRIVATE, &transfer);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer.body);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT, static_cast<long>(kDeadline.count()));
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);  // Spares it two system calls at every step.
    curl_easy_setopt(handle, CURLOPT_PROXY, "");     // And its search of the environment.
    if (!workload.tls()) return;
    curl_easy_setopt(handle, CURLOPT_CAINFO, (workload.certificates + "/ca.pem").c_str());
    curl_easy_setopt(handle, CURLOPT_PIPEWAIT, 1L);  // So that calls share HTTP/2 connections.
  }

  void start(Page& page) {
    if (!page.lane->next_page()) return;
    ++pages_in_flight_;
    for (Transfer& transfer : page.transfers) {
      transfer.id = page.lane->next_id();
      transfer.body.clear();
      url_.assign(base_).append(std::to_string(transfer.id));
      curl_easy_setopt(transfer.handle, CURLOPT_URL, url_.c_str());
      curl_multi_add_handle(multi_, transfer.handle);
      ++page.unfinished;
    }
  }

  void step_by_poll() {
    int running = 0;
    curl_multi_poll(multi_, nullptr, 0, 1000, nullptr);
    curl_multi_perform(multi_, &running);
  }

  void step_by_epoll() {
    int running = 0;
    long timeout = -1;
    curl_multi_timeout(multi_, &timeout);
    if (timeout == 0) curl_multi_socket_action(multi_, CURL_SOCKET_TIMEOUT, 0, &running);
    const int count = epoll_wait(epoll_, events_.data(), static_cast<int>(events_.size()),
                                 static_cast<int>(timeout));
    for (const epoll_event& event : std::span(events_).first(count > 0 ? count : 0)) {
      const int what = ((event.events & EPOLLIN) != 0 ? CURL_CSELECT_IN : 0) |
                       ((event.events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0);
      curl_multi_socket_action(multi_, event.data.fd, what, &running);
    }
  }

  void finish(const CURLMsg& message) {
    if (message.data.result != CURLE_OK) fail(curl_easy_strerror(message.data.result));
    Transfer* transfer = nullptr;
    long status = 0;
    curl_easy_getinfo(message.easy_handle, CURLINFO_PRIVATE, &transfer);
    curl_easy_getinfo(message.easy_handle, CURLINFO_RESPONSE_CODE, &status);
    curl_multi_remove_handle(multi_, transfer->handle);
    const absl::Status parsed = fanout::internal::parse_json(transfer->body, transfer->item,
                                                             {.ignore_unknown_fields = true});
    if (status != 200 || !parsed.ok()) fail("a bad reply: " + transfer->body);
    check_item(transfer->item, transfer->id);
    if (--transfer->page->unfinished > 0) return;
    --pages_in_flight_;
    start(*transfer->page);
  }

  const bool uses_epoll_ = absl::GetFlag(FLAGS_epoll);
  CURLM* const multi_ = curl_multi_init();
  const int epoll_ = epoll_create1(0);
  std::array<epoll_event, 512> events_{};
  std::vector<Page> pages_;
  int pages_in_flight_ = 0;
  const std::string base_;
  std::string url_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const auto workload = bench::Workload::from_command_line(argc, argv);
  curl_global_init(CURL_GLOBAL_DEFAULT);
  bench::CurlClient client(workload);
  bench::measure(workload, [&](std::span<bench::Lane> lanes) { client.run(lanes); });
}
