#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "benchmarks/calls/bench.pb.h"

namespace bench {

inline constexpr std::chrono::seconds kDeadline{10};

// The flags that clients and servers share. `./dev bench calls --help` explains them.
struct Workload {
  static Workload from_command_line(int argc, char** argv);

  Request request() const;
  // Its id is 0, and so takes no bytes.
  Reply reply() const;
  // Ends the process unless `reply` is the right answer to the request with this id.
  void check(const Reply& reply, std::uint32_t id) const;

  bool tls() const { return !certificates.empty(); }
  // The contents of one of the files in `certificates`.
  std::string pem(const std::string& name) const;

  std::vector<std::string> targets;
  std::string certificates;
  int pages;
  int calls;
  int request_bytes;
  int reply_bytes;
  int items;
  int messages;
  bool threads;
  double seconds;
};

// Ends the process: a benchmark in which anything failed has no result.
[[noreturn]] void fail(const std::string& why);

}  // namespace bench
