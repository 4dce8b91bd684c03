// A producer makes an item a second and a consumer takes one every three, through a store of ten.
// In virtual time the half minute is over at once.

#include <fanout/fanout.h>

#include <iostream>

using namespace std::chrono_literals;

int main() {
  fanout::Loop({.virtual_time = true}).run([] {
    const auto start = fanout::now();
    const auto say = [&](const char* what, int item) {
      std::cout << (fanout::now() - start) / 1s << " s: " << what << ' ' << item << '\n';
    };

    fanout::Queue<int> store(10);
    const auto producer = fanout::async([&] {
      for (int item = 1; item <= 20; ++item) {
        fanout::sleep(1s);
        store.push(item);  // Waits while the store is full.
        say("stored", item);
      }
    });
    for (int i = 0; i < 10; ++i) {
      fanout::sleep(3s);
      say("took", store.pop().value());
    }
    producer.wait();
    say("left", static_cast<int>(store.size()));
  });
}
