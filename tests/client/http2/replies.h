#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string>
#include <vector>

namespace fanout::test {

// What a server may send on stream 1 in answer to a unary call, and what must come of it.
struct ScriptedReply {
  // Where grpc++ 1.51 departs from the protocol: how, and the code that results. With no code, the
  // reply cannot be tried on it.
  struct Departure {
    std::string how;
    std::optional<absl::StatusCode> code = {};
  };

  std::string name;
  std::string frames;
  absl::StatusCode code;
  std::string words = {};  // Part of the native transport's error. A success must say "hi".
  std::optional<Departure> grpc = {};
};

// None of these harms its connection.
std::vector<ScriptedReply> scripted_replies();

}  // namespace fanout::test
