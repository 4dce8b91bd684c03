// Two coroutines take turns.

#include <fanout/fanout.h>

#include <iostream>

void say_three_times(int number) {
  for (int i = 0; i < 3; ++i) {
    std::cout << number << '\n';
    fanout::yield();
  }
}

int main() {
  fanout::Loop loop;
  loop.spawn([] { say_three_times(1); });
  loop.spawn([] { say_three_times(2); });
  loop.run();
}
