// A tour of proxies: reading, chaining and combining them, and an actor.

#include <fanout/fanout.h>

#include <iostream>
#include <vector>

using namespace std::chrono_literals;

// Stands for anything slow.
int square(int n) {
  fanout::sleep(n * 10ms);
  return n * n;
}

void read_and_chain() {
  const auto a = fanout::async([] { return square(3); });  // Both start; neither is waited for.
  const auto b = fanout::async([] { return square(4); });
  const auto twice = a.then([](int n) { return 2 * n; });
  const auto hurried = b.timeout(5ms).or_else([](const absl::Status&) { return 0; });
  std::cout << a + b << ' ' << twice << ' ' << hurried << '\n';  // 25 18 0
}

void combine() {
  const auto slow = fanout::async([] { return square(5); });
  const auto quick = fanout::async([] { return square(1); });
  for (const auto& next : fanout::as_completed(slow, quick)) std::cout << next << ' ';  // 1 25
  const auto [x, y] = *fanout::all(slow, quick);
  const auto squares = *fanout::map(std::vector{x, y, 2}, square, /*limit=*/2);
  std::cout << squares.front() << '\n';  // 625
}

struct Account {
  int deposit(int amount) { return balance += amount; }

  int balance = 0;
};

void act() {
  const fanout::Actor<Account> account;
  account.send(&Account::deposit, 10);
  const auto balance = account.async(&Account::deposit, 5);
  std::cout << balance << '\n';  // 15
}

int main() {
  fanout::Loop({.virtual_time = true}).run([] {
    read_and_chain();
    combine();
    act();
  });
}
