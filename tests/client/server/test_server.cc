#include "tests/client/server/test_server.h"

#include <sys/wait.h>

#include <chrono>
#include <utility>

#include "fanout/loop/scope.h"

namespace fanout::test {
namespace {

namespace control = probe::control_rpc;

Scope patience() { return Scope({.timeout = std::chrono::seconds(20), .shield = true}); }

}  // namespace

TestServer::TestServer(std::vector<std::string> flags) : flags_(std::move(flags)) { start(); }

void TestServer::start() {
  std::vector<std::string> argv = {"tests/client/server/probe_server",
                                   "--port=" + std::to_string(port_)};
  argv.insert(argv.end(), flags_.begin(), flags_.end());
  Subprocess& process = process_.emplace(std::move(argv));
  control_ = Service("127.0.0.1:" + std::to_string(process.read_port()), {.security = Plaintext{}});
  port_ = process.read_port();
}

void TestServer::signal(int number) const {
  const pid_t pid = process_.value().pid();
  kill(pid, number);
  if (number != SIGSTOP) return;
  siginfo_t stopped{};
  waitid(P_PID, static_cast<id_t>(pid), &stopped, WSTOPPED);
}

Service TestServer::service(ServiceOptions options) const {
  options.security = Plaintext{};
  return Service(target(), std::move(options));
}

void TestServer::open(const std::string& gate) const {
  const Scope scope = patience();
  control_.async(control::increment, probe::OPENED, gate).wait();
}

int TestServer::await(probe::Event event, const std::string& id, int value) const {
  const Scope scope = patience();
  return (*control_.async(control::await, event, id, value)).value();
}

void TestServer::set_health(const std::string& service, bool serving) const {
  const Scope scope = patience();
  control_.async(control::set_health, service, serving).wait();
}

std::vector<std::string> received(const probe::Reply& reply, const std::string& key) {
  std::vector<std::string> values;
  for (const probe::Entry& entry : reply.metadata()) {
    if (entry.key() == key) values.push_back(entry.value());
  }
  return values;
}

}  // namespace fanout::test
