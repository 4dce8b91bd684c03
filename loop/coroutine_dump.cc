#include "fanout/loop/coroutine_dump.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <thread>
#include <tuple>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/base/thread.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/stack/symbols.h"
#include "fanout/loop/internal/thread_signal.h"
#include "fanout/loop/internal/waiter.h"

namespace fanout {
namespace internal {
namespace {

using Group = CoroutineDump::Group;

constexpr auto kPatience = std::chrono::seconds(1);
constexpr std::size_t kMostFrames = 64;
constexpr std::size_t kMostPathBytes = 200;
constexpr std::size_t kRequestsShownOfARoute = 5;

// One coroutine as a group of its own, with addresses in place of names.
struct Sample {
  Group group;
  std::vector<void*> frames;
  std::optional<CoroutineDump::Request> request;
};

std::optional<CoroutineDump::Request> request_of(const Coroutine& coroutine, TimePoint time) {
  if (coroutine.request == nullptr) return std::nullopt;
  return {{printable(coroutine.route.data()),
           printable(coroutine.request->path.substr(0, kMostPathBytes)),
           time - coroutine.request->began}};
}

Sample sample_of(Coroutine& coroutine, TimePoint time) {
  const WaitDescription wait = coroutine.waiter != nullptr && !coroutine.waiter->ended()
                                   ? coroutine.waiter->describe()
                                   : WaitDescription{"its turn to run"};
  const Duration age = std::max(time - coroutine.started, Duration::zero());
  const Duration left =
      wait.deadline == kNever ? Duration::max() : std::max(wait.deadline, time) - time;
  std::array<void*, kMostFrames> buffer{};
  const std::span<void*> frames = coroutine.backtrace(buffer);
  return {{.count = 1,
           .route = printable(coroutine.route.data()),
           .is_background = coroutine.is_background(),
           .place = coroutine.place,
           .waits_for = printable(wait.what),
           .oldest = age,
           .youngest = age,
           .least_time_left = left,
           .most_time_left = left},
          {frames.begin(), frames.end()},
          request_of(coroutine, time)};
}

// A job that samples the coroutines of one loop. It keeps itself alive while it is queued, since a
// stalled loop runs it long after the dump has given up.
class Survey {
 public:
  explicit Survey(std::shared_ptr<Scheduler> loop) : loop_(std::move(loop)) {}

  // Null if the loop has closed.
  static std::shared_ptr<Survey> start(std::shared_ptr<Scheduler> loop) {
    auto survey = std::make_shared<Survey>(std::move(loop));
    survey->self_ = survey;
    if (survey->loop_->schedule(survey->job_)) return survey;
    survey->self_.reset();
    return nullptr;
  }

  // Null if the loop has not answered by `limit`.
  std::vector<Sample>* wait_until(TimePoint limit) {
    answered_.wait_until(limit);
    return done_ ? &samples_ : nullptr;
  }

  std::string explain_silence() const {
    const std::source_location running = loop_->stall_detector().running();
    return absl::StrCat("A loop did not answer within ", to_string(kPatience), ": ",
                        running.line() != 0 ? absl::StrCat("the coroutine started at ",
                                                           to_string(running), " is holding it.")
                                            : "it is stalled, or nobody runs it.");
  }

 private:
  void run() {
    const std::shared_ptr<Survey> self = std::move(self_);
    const TimePoint time = loop_->now();
    const List<Coroutine>& all = loop_->coroutines().all();
    for (Coroutine* each = all.front(); each != nullptr; each = all.next(*each)) {
      samples_.push_back(sample_of(*each, time));
    }
    done_ = true;
    answered_.post();
  }

  const std::shared_ptr<Scheduler> loop_;
  std::shared_ptr<Survey> self_;
  std::vector<Sample> samples_;
  std::atomic<bool> done_ = false;
  ThreadSignal answered_;
  Hook job_{Callback::to<&Survey::run>(this)};
};

void merge(Group& into, const Group& other) {
  into.count += other.count;
  into.oldest = std::max(into.oldest, other.oldest);
  into.youngest = std::min(into.youngest, other.youngest);
  into.least_time_left = std::min(into.least_time_left, other.least_time_left);
  into.most_time_left = std::max(into.most_time_left, other.most_time_left);
}

// Puts like samples together, and names their frames.
class Grouper {
 public:
  void add(Sample sample) {
    const Group& group = sample.group;
    Key key(group.route, to_string(group.place), group.waits_for, sample.frames);
    const auto [position, is_new] = positions_.try_emplace(std::move(key), groups_.size());
    if (!is_new) return merge(groups_[position->second], group);
    for (const void* frame : sample.frames) {
      const auto [known, is_unknown] = names_.try_emplace(frame);
      if (is_unknown) known->second = name_of(frame);
      if (!known->second.empty()) sample.group.stack.push_back(known->second);
    }
    groups_.push_back(std::move(sample.group));
  }

  std::vector<Group> take() {
    std::ranges::sort(groups_, std::greater(), &Group::oldest);
    return std::move(groups_);
  }

 private:
  using Key = std::tuple<std::string, std::string, std::string, std::vector<void*>>;

  // Empty for a frame that says nothing to a user.
  static std::string name_of(const void* return_address) {
    std::string name = calling_function(return_address);
    if (name.empty()) return absl::StrFormat("%p", return_address);
    return is_plumbing(name) ? std::string() : name;
  }

  absl::flat_hash_map<Key, std::size_t> positions_;
  absl::flat_hash_map<const void*, std::string> names_;
  std::vector<Group> groups_;
};

// It blocks, and reads the program's file for names.
CoroutineDump survey_all_loops() {
  CoroutineDump dump;
  std::vector<std::shared_ptr<Survey>> surveys;
  for (std::shared_ptr<Scheduler>& loop : LoopRegistration::all_loops()) {
    ++dump.loops;
    if (!loop->may_be_running()) {
      dump.silent_loops.emplace_back("A loop is not being run.");
    } else if (auto survey = Survey::start(std::move(loop))) {
      surveys.push_back(std::move(survey));
    }
  }
  const TimePoint limit = std::chrono::steady_clock::now() + kPatience;
  Grouper grouper;
  for (const auto& survey : surveys) {
    if (std::vector<Sample>* samples = survey->wait_until(limit)) {
      for (Sample& sample : *samples) {
        if (sample.request) dump.requests.push_back(*sample.request);
        grouper.add(std::move(sample));
      }
    } else {
      dump.silent_loops.push_back(survey->explain_silence());
    }
  }
  dump.groups = grouper.take();
  std::ranges::sort(dump.requests, std::greater(), &CoroutineDump::Request::age);
  return dump;
}

std::string counted(std::size_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string length_text(Duration length) {
  if (length == Duration::max()) return "no limit";
  return to_string(std::chrono::round<std::chrono::milliseconds>(length));
}

std::string range_text(Duration least, Duration most) {
  const std::string from = length_text(least);
  const std::string to = length_text(most);
  return from == to ? to : absl::StrCat(from, " to ", to);
}

void append_requests(std::string& out, const std::vector<CoroutineDump::Request>& requests) {
  std::map<std::string, std::vector<const CoroutineDump::Request*>> by_route;
  for (const auto& request : requests) by_route[request.route].push_back(&request);
  for (const auto& [route, all] : by_route) {
    absl::StrAppend(&out, "\n", counted(all.size(), "request"), " in flight for ", route, "\n");
    for (const auto* request : std::span(all).first(std::min(all.size(), kRequestsShownOfARoute))) {
      absl::StrAppend(&out, "  ", request->path, ", ", length_text(request->age), " old\n");
    }
  }
}

void append_group(std::string& out, const Group& group) {
  absl::StrAppend(&out, "\n",
                  counted(group.count, group.is_background ? "background coroutine" : "coroutine"));
  if (!group.route.empty()) absl::StrAppend(&out, " for ", group.route);
  absl::StrAppend(&out, ", ", range_text(group.youngest, group.oldest), " old\n");
  if (group.place.line() != 0) absl::StrAppend(&out, "  started at ", to_string(group.place), "\n");
  absl::StrAppend(&out, "  waiting for ", group.waits_for);
  if (group.least_time_left != Duration::max()) {
    absl::StrAppend(&out, ", ", range_text(group.least_time_left, group.most_time_left), " left");
  }
  out += '\n';
  for (const std::string& function : group.stack) absl::StrAppend(&out, "    ", function, "\n");
}

}  // namespace
}  // namespace internal

CoroutineDump dump_coroutines() {
  using internal::Scheduler;
  internal::require_can_wait();
  if (Scheduler::current() == nullptr) return internal::survey_all_loops();

  // Not by offload(): its workers may be just what hangs.
  CoroutineDump dump;
  std::exception_ptr failure;
  const Scheduler::ClockPause pause(*Scheduler::current());
  internal::Waiter waiter("this dump");
  std::thread helper = internal::start_thread("fanout-dump", [&] {
    try {
      dump = internal::survey_all_loops();
    } catch (...) {
      failure = std::current_exception();
    }
    waiter.signal();
  });
  waiter.wait_uninterruptibly();
  helper.join();
  if (failure) std::rethrow_exception(failure);
  return dump;
}

std::string to_text(const CoroutineDump& dump) {
  std::size_t total = 0;
  for (const CoroutineDump::Group& group : dump.groups) total += group.count;
  std::string out = absl::StrCat(internal::counted(total, "suspended coroutine"), " on ",
                                 internal::counted(dump.loops, "loop"), "\n");
  for (const std::string& sentence : dump.silent_loops) absl::StrAppend(&out, sentence, "\n");
  internal::append_requests(out, dump.requests);
  for (const CoroutineDump::Group& group : dump.groups) internal::append_group(out, group);
  return out;
}

std::string coroutines_text() { return to_text(dump_coroutines()); }

}  // namespace fanout
