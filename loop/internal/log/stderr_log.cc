#include "fanout/loop/internal/log/stderr_log.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/base/thread.h"
#include "fanout/loop/internal/fork.h"
#include "fanout/loop/internal/log/line_writer.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

// Repeats are counted for this long. Then the counts are printed, and all is forgotten.
constexpr auto kWindow = std::chrono::seconds(5);

// Messages can differ without end, as by a visitor's path. Past this many from one source in a
// window, the rest share one count.
constexpr std::size_t kMostMessagesOfASource = 20;

// Durations, ports and ids differ between messages that say the same.
std::string without_digits(std::string message) {
  std::erase_if(message, [](unsigned char c) { return absl::ascii_isdigit(c); });
  return message;
}

std::string loss_notice(std::size_t lines) {
  return absl::StrCat("fanout: ", lines, " lines were dropped, since stderr was not being read\n");
}

class StderrLog {
 public:
  StderrLog() { [[maybe_unused]] static const int registered = std::atexit(flush_stderr_log); }

  void add(const Diagnostic& diagnostic) {
    const std::string place =
        diagnostic.place.line() == 0 ? "" : to_string(diagnostic.place) + ": ";
    std::string line = absl::StrCat("fanout: ", place, diagnostic.message);
    const std::string pattern = without_digits(diagnostic.message);

    const std::lock_guard lock(mutex_);
    if (sources_.empty()) begin_window();
    Source& source = sources_[{diagnostic.kind, place}];
    const auto seen = source.printed.find(pattern);
    if (seen == source.printed.end() && source.printed.size() < kMostMessagesOfASource) {
      source.printed.try_emplace(pattern);
      return writer_.write(line + '\n');
    }
    Repeats& repeats = seen != source.printed.end() ? seen->second : source.others;
    ++repeats.count;
    repeats.last_line = std::move(line);
  }

  void end_window() {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, source] : std::exchange(sources_, {})) {
      for (const auto& [pattern, repeats] : source.printed) print(repeats, "more like it");
      print(source.others, "others that were not shown");
    }
  }

  LineWriter& writer() { return writer_; }

 private:
  struct Repeats {
    std::size_t count = 0;
    std::string last_line;
  };

  // The diagnostics of one kind and one line of code.
  struct Source {
    std::map<std::string, Repeats> printed;
    Repeats others;
  };

  void begin_window() {
    try {
      start_thread("fanout-log", [this] {
        std::this_thread::sleep_for(kWindow);
        end_window();
      }).detach();
    } catch (const std::system_error&) {
      writer_.write("fanout: no thread could be started, so repeats are counted until exit\n");
    }
  }

  void print(const Repeats& repeats, const char* what) {
    if (repeats.count == 0) return;
    const std::string rest =
        repeats.count == 1 ? "" : absl::StrCat(" (and ", repeats.count - 1, " ", what, ")");
    writer_.write(absl::StrCat(repeats.last_line, rest, "\n"));
  }

  LineWriter writer_{STDERR_FILENO,
                     {.max_bytes = std::size_t{1} << 20, .loss_notice = loss_notice}};
  std::mutex mutex_;
  std::map<std::pair<Diagnostic::Kind, std::string>, Source> sources_;
};

constinit PerProcess<StderrLog> the_log;
constinit std::atomic<std::uint32_t> exiting_generation = 0;

}  // namespace

void log_to_stderr(const Diagnostic& diagnostic) {
  the_log.get().add(diagnostic);
  // Destructors of statics may report after the last flush.
  if (exiting_generation == fork_generation()) return flush_stderr_log();
  wait_for_stderr_log();
}

void wait_for_stderr_log() {
  StderrLog* log = the_log.find();
  if (log != nullptr && Scheduler::current() == nullptr) log->writer().flush();
}

void flush_stderr_log() {
  exiting_generation = fork_generation();
  StderrLog* log = the_log.find();
  if (log == nullptr) return;
  log->end_window();
  log->writer().flush();
}

}  // namespace fanout::internal
