// Ten jobs of a second each, three at a time.

#include <fanout/fanout.h>

#include <iostream>

using namespace std::chrono_literals;

int main() {
  fanout::Loop({.virtual_time = true}).run([] {
    const auto start = fanout::now();
    fanout::Semaphore slots(3);
    fanout::TaskGroup jobs;
    for (int job = 1; job <= 10; ++job) {
      jobs.async([&, job] {
        const auto permit = slots.acquire();
        std::cout << (fanout::now() - start) / 1s << " s: job " << job << '\n';
        fanout::sleep(1s);
      });
    }
    jobs.wait();
  });
}
