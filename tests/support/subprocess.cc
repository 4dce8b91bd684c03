#include "tests/support/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace fanout::test {
namespace {

constexpr int kPatienceMs = 60'000;

template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

[[noreturn]] void become(char* const* argv, int output, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() == parent) {  // Otherwise it died before the line above.
    dup2(output, STDOUT_FILENO);
    execvp(argv[0], argv);
    std::perror(argv[0]);
  }
  _exit(127);
}

}  // namespace

Subprocess::Subprocess(std::vector<std::string> argv) : program_(argv.at(0)) {
  std::vector<char*> pointers(argv.size() + 1);
  for (std::size_t i = 0; i < argv.size(); ++i) pointers[i] = argv[i].data();
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe2");
  const pid_t parent = getpid();
  pid_ = checked(fork(), "fork");
  if (pid_ == 0) become(pointers.data(), ends[1], parent);
  close(ends[1]);
  output_ = ends[0];
}

Subprocess::~Subprocess() {
  stop();
  close(output_);
}

bool Subprocess::read_more() {
  pollfd readable{.fd = output_, .events = POLLIN, .revents = 0};
  if (checked(TEMP_FAILURE_RETRY(poll(&readable, 1, kPatienceMs)), "poll") == 0) {
    throw std::runtime_error(program_ + " has printed nothing for a minute");
  }
  std::array<char, 4096> buffer{};
  const auto size = checked(read(output_, buffer.data(), buffer.size()), "read");
  unread_.append(buffer.data(), size);
  return size > 0;
}

std::optional<std::string> Subprocess::read_line() {
  while (unread_.find('\n') == std::string::npos) {
    if (read_more()) continue;
    if (unread_.empty()) return std::nullopt;
    unread_ += '\n';
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

int Subprocess::read_port() {
  const std::string line = read_line().value_or("");
  const std::string digits = line.substr(line.find_last_not_of("0123456789") + 1);
  if (digits.empty()) throw std::runtime_error(program_ + " printed no port, but '" + line + "'");
  return std::stoi(digits);
}

std::string Subprocess::read_all() {
  while (read_more()) {
  }
  return std::exchange(unread_, {});
}

int Subprocess::wait() {
  if (!exit_code_) {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return *exit_code_;
}

int Subprocess::stop(int signal) {
  if (!exit_code_) kill(pid_, signal);
  return wait();
}

}  // namespace fanout::test
