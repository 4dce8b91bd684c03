#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

// Files, without blocking the loop. Each function is one fanout::offload, and so is done whole or
// not at all when its caller is cancelled. A failure throws an Error that names the path.
namespace fanout {

std::string read_file(const std::string& path);

// Creates the file, or replaces what it holds.
void write_file(const std::string& path, std::string_view bytes);

// An open file, for one coroutine at a time.
class File {
 public:
  // For reading; for writing, created or emptied; for writing at the end, created if need be.
  static File open(const std::string& path);
  static File create(const std::string& path);
  static File append(const std::string& path);

  File(File&& other) noexcept;
  File& operator=(File other) noexcept;

  // Closes without waiting. An error goes to the log hook.
  ~File();

  // Reads the next bytes into `buffer`, and returns the part that it filled: none at the end.
  std::string_view read(std::span<char> buffer);

  // Writes all of `bytes`.
  void write(std::string_view bytes);

  // Returns once what was written is on the device.
  void sync();

  // Some file systems tell of a failed write only here.
  void close();

 private:
  File(std::string path, int flags);

  // Calls `function` until no signal interrupts it. Throws if it gives -1.
  template <class Function>
  auto checked(std::string_view action, Function function) const;

  std::string path_;
  int descriptor_;
};

}  // namespace fanout
