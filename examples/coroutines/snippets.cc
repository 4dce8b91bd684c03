// The manual's examples of scopes, locals, background work, trace observers and diagnostics.

#include <fanout/fanout.h>

#include <chrono>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>

using namespace std::chrono_literals;

namespace {

void give_up_after_a_second() {
  try {
    const fanout::Scope scope({.timeout = 1s});
    fanout::sleep(1min);
  } catch (const fanout::Error&) {
    std::cout << "too slow\n";
  }
}

fanout::Local<std::string> user;
fanout::Local<std::string> language("en");

void greet() { std::cout << *user << " wants " << *language << '\n'; }

void handle_visit() {
  user = "lijie";
  const auto task = fanout::async([] {
    language = "fr";
    greet();  // lijie wants fr
  });
  greet();  // lijie wants en
}

void refresh_in_the_background() {
  int refreshes = 0;
  const auto refresh_prices = [&] { ++refreshes; };
  fanout::Loop loop({.virtual_time = true});
  loop.spawn_background([&] {
    while (true) {
      refresh_prices();
      fanout::sleep(1min);
    }
  });
  loop.run([] { fanout::sleep(150s); });
  std::cout << "refreshed " << refreshes << " times\n";
}

int ask_near() {
  fanout::sleep(10ms);
  return 10;
}

int ask_far() {
  fanout::sleep(5s);
  return 5000;
}

void race() {
  const int first = *fanout::any(fanout::async(ask_near), fanout::async(ask_far));
  std::cout << first << '\n';
}

class SlowLog : public fanout::TraceObserver {
 public:
  void trace_ended(const std::shared_ptr<const fanout::Trace>& trace) override {
    if (trace->duration() < 200ms) return;
    std::cout << trace->root().name << " took " << trace->duration() / 1ms << " ms\n";
  }

  // Its spans go to no tracing system, so backends should not name them as their parents.
  bool exports_spans() const override { return false; }
};

void import_catalogue() { fanout::sleep(300ms); }

void observe() {
  const fanout::TraceScope trace({.name = "import", .observers = {std::make_shared<SlowLog>()}});
  import_catalogue();
}

void log_elsewhere() {
  fanout::set_log_hook([](const fanout::Diagnostic& diagnostic) {
    std::cout << "logged: " << diagnostic.message << '\n';
  });
  fanout::spawn([] { throw std::runtime_error("oops"); });
  fanout::yield();
}

void show_who_waits() {
  fanout::Event ready;
  const auto waiting = fanout::async([&] { ready.wait(); });
  std::cout << fanout::coroutines_text();
  ready.set();
}

}  // namespace

int main() {
  fanout::Loop({.virtual_time = true}).run([] {
    give_up_after_a_second();
    handle_visit();
  });
  refresh_in_the_background();
  // A slow machine must not add a warning to what this prints.
  fanout::Loop({.virtual_time = true, .stall_warning = 1h}).run([] {
    race();
    observe();
    log_elsewhere();
    show_who_waits();
  });
}
