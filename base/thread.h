#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>

namespace fanout::internal {

// Starts one of the library's own threads. It takes no signal that the program may be waiting for.
template <class Function>
std::thread start_thread(const char* name, Function function) {
  struct BlockedSignals {
    BlockedSignals() {
      sigset_t all;
      sigfillset(&all);
      // A blocked fault would kill the process without running its crash handler.
      for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  } const inherited;
  return std::thread([name, function] {
    pthread_setname_np(pthread_self(), name);
    function();
  });
}

}  // namespace fanout::internal
