// copy_file FROM TO: reads each block while the one before it is being written.

#include <fanout/fanout.h>

#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

void copy(const std::string& from, const std::string& to) {
  auto source = fanout::File::open(from);
  auto target = fanout::File::create(to);
  std::vector<char> one(1 << 20);
  std::vector<char> other(1 << 20);
  for (auto block = source.read(one); !block.empty(); one.swap(other)) {
    const auto next = fanout::async([&] { return source.read(other); });
    target.write(block);
    block = *next;
  }
  target.close();
}

int main(int argc, char** argv) {
  std::error_code missing;
  if (argc != 3 || std::filesystem::equivalent(argv[1], argv[2], missing)) {
    std::cerr << "usage: copy_file FROM TO, which are different files\n";
    return 2;
  }
  try {
    fanout::Loop().run([&] { copy(argv[1], argv[2]); });
  } catch (const fanout::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
