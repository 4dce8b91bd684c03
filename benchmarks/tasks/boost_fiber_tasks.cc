// boost_fiber_tasks WORKLOAD COUNT post|dispatch: the peer of fanout_tasks.

#include <boost/fiber/future.hpp>
#include <boost/fiber/operations.hpp>
#include <boost/fiber/pooled_fixedsize_stack.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "benchmarks/tasks/meter.h"

namespace fibers = boost::fibers;

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string_view workload = argv[1];
  const long count = std::stol(argv[2]);
  const auto policy =
      std::string_view(argv[3]) == "post" ? fibers::launch::post : fibers::launch::dispatch;
  const fibers::pooled_fixedsize_stack stacks(std::size_t{256} * 1024);
  const auto start = [&](auto function) {
    return fibers::async(policy, std::allocator_arg, stacks, function);
  };
  bench::become_threaded();

  if (workload == "start") {
    bench::measure(count, [&] {
      long sum = 0;
      for (long i = 0; i < count; ++i) sum += start([] { return 1; }).get();
      return sum;
    });
    return 0;
  }
  std::vector<fibers::future<int>> tasks;
  bench::measure(count, [&] {
    tasks.clear();
    fibers::promise<int> gate;
    const auto value = gate.get_future().share();
    for (long i = 0; i < count; ++i) tasks.push_back(start([&] { return value.get(); }));
    boost::this_fiber::yield();  // Posted fibers reach their wait.
    gate.set_value(1);
    long sum = 0;
    for (auto& task : tasks) sum += task.get();
    return sum;
  });
}
