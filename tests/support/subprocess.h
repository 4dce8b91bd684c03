#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

namespace fanout::test {

// A child process whose standard output is read here and whose standard error is ours. It is killed
// when this object is destroyed, or when the thread that made it ends, however that happens.
class Subprocess {
 public:
  // argv[0] is a path, or a name to find on PATH. A program that cannot be started says why on
  // standard error and exits with 127.
  explicit Subprocess(std::vector<std::string> argv);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  // Blocks for the next line of output; nullopt once it has ended. Throws after a minute's silence.
  std::optional<std::string> read_line();

  // Blocks for the next line, such as "listening on 127.0.0.1:5000", and returns the number that
  // ends it. Throws if there is none.
  int read_port();

  // Blocks until the output ends, and returns what had not been read.
  std::string read_all();

  // Blocks until the process ends. Returns its exit code, or 128 plus the signal that ended it.
  int wait();

  // Sends the signal unless the process has been waited for, then as wait().
  int stop(int signal = SIGKILL);

  pid_t pid() const { return pid_; }

 private:
  // Appends to unread_. False at the end of the output.
  bool read_more();

  std::string program_;
  pid_t pid_ = -1;
  int output_ = -1;
  std::string unread_;
  std::optional<int> exit_code_;
};

}  // namespace fanout::test
