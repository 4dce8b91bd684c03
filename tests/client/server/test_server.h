#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fanout/client/service.h"
#include "probe.fanout.h"
#include "tests/support/subprocess.h"

namespace fanout::test {

// A grpc++ server of probe.proto in a process of its own, which ends with this object or with the
// thread that started it. The functions that talk to it suspend a coroutine and block a thread,
// whatever the caller's scope, and throw after 20 s. They need real time.
class TestServer {
 public:
  // The flags are those of server.cc, such as "--max_streams=1".
  explicit TestServer(std::vector<std::string> flags = {});

  int port() const { return port_; }
  std::string target() const { return "127.0.0.1:" + std::to_string(port_); }

  // A new client with these options, in plaintext.
  Service service(ServiceOptions options = {}) const;

  // Lets through the calls that are held at `gate`, and all that come to it later.
  void open(const std::string& gate) const;

  // Of the calls with that id, or of all calls if it is empty.
  int count(probe::Event event, const std::string& id = "") const { return await(event, id, 0); }

  // Waits until the count is at least `value`, and returns it.
  int await(probe::Event event, const std::string& id = "", int value = 1) const;

  // What grpc.health.v1 says of `service`.
  void set_health(const std::string& service, bool serving) const;

  // Kills the process. start() begins another on the same port, with no counts and no open gates.
  void stop() { process_.reset(); }
  void start();

  // Such as SIGCONT, or SIGSTOP, after which it waits until every thread has stopped.
  void signal(int number) const;

 private:
  std::vector<std::string> flags_;
  int port_ = 0;
  std::optional<Subprocess> process_;
  Service control_{"127.0.0.1:1"};  // Replaced by start().
};

// The values of `key` in the metadata that the server received.
std::vector<std::string> received(const probe::Reply& reply, const std::string& key);

}  // namespace fanout::test
