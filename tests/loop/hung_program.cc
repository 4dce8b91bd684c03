// Stops in a debugger with some coroutines suspended and one running.

#include <chrono>
#include <csignal>

#include "fanout/loop/event.h"
#include "fanout/loop/internal/request_scope.h"
#include "fanout/loop/loop.h"

namespace {

fanout::Event never;

[[gnu::noinline]] void wait_for_stock() {
  never.wait();
  never.reset();
}

[[gnu::noinline]] void render_cart() {
  const fanout::internal::RequestScope request("GET /cart", "/cart");
  wait_for_stock();
}

}  // namespace

int main() {
  fanout::Loop loop;
  loop.spawn(render_cart);
  loop.spawn([] { fanout::sleep(std::chrono::hours(1)); });
  loop.run([] { (void)std::raise(SIGTRAP); });
}
