// Two asio::awaitable coroutines share a thread, and each gives its work a scope of its own.

#include <fanout/loop/loop.h>
#include <fanout/loop/scope.h>
#include <fanout/proxy/asio.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <chrono>
#include <iostream>
#include <string>

namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;

// It stands for a call, and answers with the metadata that one would send.
fanout::Proxy<std::string> start_call() {
  return fanout::settled(fanout::current_metadata().get("x-user").value_or("nobody"));
}

asio::awaitable<void> serve(std::string user) {
  fanout::ScopeOptions request{.deadline = fanout::now() + 1s};
  request.metadata.add("x-user", user);
  const auto call = fanout::with_scope(request, [&] { return start_call(); });
  const std::string reply = co_await fanout::async_wait(call, asio::use_awaitable);
  std::cout << reply << '\n';
}

}  // namespace

int main() {
  asio::io_context io;
  const fanout::Loop loop(io);
  for (const char* user : {"ann", "bob"}) asio::co_spawn(io, serve(user), asio::detached);
  io.run();
}
