#include "tests/client/simulation/writers.h"

#include <algorithm>
#include <chrono>
#include <map>

#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"

namespace fanout::test {

using namespace std::chrono_literals;

Writers::Writers(Protocol& protocol, int count, Duration length) {
  for (int writer = 0; writer < count; ++writer) {
    tasks_.async([this, &protocol, writer, end = now() + length] { write(protocol, writer, end); });
  }
}

void Writers::write(Protocol& protocol, int writer, TimePoint end) {
  for (; now() < end; sleep(100ms)) {
    const Scope scope({.timeout = 2s});
    const std::int64_t id = std::ssize(puts_);
    puts_.push_back({writer, now()});
    const bool acknowledged = protocol.call({Protocol::kPut, id}).ok();
    puts_.at(id).acknowledged = acknowledged;
  }
}

int Writers::writes_undone(Fleet& fleet) {
  tasks_.wait();
  fleet.set_all({});
  std::map<int, std::int64_t> newest;
  int undone = 0;
  for (const std::int64_t id : fleet.puts_applied) {
    const Put& put = puts_.at(id);
    if (put.acknowledged && id < newest[put.writer]) ++undone;
    newest[put.writer] = std::max(newest[put.writer], id);
  }
  return undone;
}

int Writers::puts_between(TimePoint from, TimePoint to) const {
  return static_cast<int>(std::ranges::count_if(
      puts_, [&](const Put& put) { return put.began >= from && put.began <= to; }));
}

}  // namespace fanout::test
