#include "fanout/web/internal/page/failure_notice.h"

#include <chrono>
#include <string_view>

#include "fanout/loop/internal/waiter.h"
#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"
#include "fanout/web/internal/page/browser.h"

namespace fanout::web::internal {
namespace {

// The page may have stopped inside an element that would hide the notice. An end tag that matches
// nothing is ignored.
constexpr std::string_view kBeforeNotice = "</select></svg></table></details></dialog>";
constexpr std::chrono::seconds kTimeToShowNotice{1};
constexpr std::string_view kDefaultNotice =
    "<p role=\"alert\" style=\"position:fixed;inset:auto 0 0;z-index:2147483647;margin:0;"
    "padding:1em;background:#b00020;color:#fff;font:1rem sans-serif\">"
    "Something went wrong, and this page is incomplete.</p>";

}  // namespace

void append_failure_notice(std::string& out, const std::optional<std::string>& own) {
  const std::string_view notice = own ? *own : kDefaultNotice;
  if (!notice.empty()) out.append(kBeforeNotice).append(notice);
}

void let_browser_show_notice(const Request& request, Sink& sink) {
  if (!is_from_browser(request)) return;
  // The failure has cancelled the request's scope, or was its deadline.
  const Scope shielded({.shield = true});
  fanout::internal::Waiter waiter("the browser to show a failure notice");
  sink.on_peer_left([&waiter] { waiter.signal(); });
  (void)waiter.wait(fanout::internal::after(now(), kTimeToShowNotice));
  sink.on_peer_left(nullptr);
}

}  // namespace fanout::web::internal
