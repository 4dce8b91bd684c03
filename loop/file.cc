#include "fanout/loop/file.h"

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>
#include <vector>

#include "fanout/base/text.h"
#include "fanout/loop/error.h"
#include "fanout/loop/log.h"
#include "fanout/loop/offload.h"

namespace fanout {

// On the worker that runs these two, the offloads of File are plain calls.
std::string read_file(const std::string& path) {
  return offload([&] {
    File file = File::open(path);
    std::vector<char> buffer(std::size_t{64} * 1024);
    std::string bytes;
    for (std::string_view part; !(part = file.read(buffer)).empty();) bytes += part;
    return bytes;
  });
}

void write_file(const std::string& path, std::string_view bytes) {
  offload([&] {
    File file = File::create(path);
    file.write(bytes);
    file.close();
  });
}

template <class Function>
auto File::checked(std::string_view action, Function function) const {
  const auto result = TEMP_FAILURE_RETRY(function());
  if (result >= 0) return result;
  const int error = errno;
  throw Error(absl::ErrnoToStatus(
                  error, absl::StrCat("cannot ", internal::to_absl(action), " '", path_, "'")),
              "File");
}

File File::open(const std::string& path) { return {path, O_RDONLY}; }
File File::create(const std::string& path) { return {path, O_WRONLY | O_CREAT | O_TRUNC}; }
File File::append(const std::string& path) { return {path, O_WRONLY | O_CREAT | O_APPEND}; }

File::File(std::string path, int flags) : path_(std::move(path)) {
  // The system would stop reading at it, and open another file than the caller checked.
  if (path_.find('\0') != std::string::npos) {
    throw Error(absl::InvalidArgumentError(absl::StrCat("the path '", path_, "' holds a NUL")),
                "File");
  }
  descriptor_ = offload([&] {
    return checked("open", [&] { return ::open(path_.c_str(), flags | O_CLOEXEC, 0666); });
  });
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File& File::operator=(File other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

File::~File() {
  if (descriptor_ < 0 || ::close(descriptor_) == 0 || errno == EINTR) return;
  const int error = errno;
  const Error failure(absl::ErrnoToStatus(error, absl::StrCat("cannot close '", path_, "'")));
  internal::report(Diagnostic::Kind::kUnreadFailure, failure.what());
}

std::string_view File::read(std::span<char> buffer) {
  const ssize_t size = offload([&] {
    return checked("read", [&] { return ::read(descriptor_, buffer.data(), buffer.size()); });
  });
  return {buffer.data(), static_cast<std::size_t>(size)};
}

void File::write(std::string_view bytes) {
  offload([&] {
    while (!bytes.empty()) {
      bytes.remove_prefix(static_cast<std::size_t>(
          checked("write", [&] { return ::write(descriptor_, bytes.data(), bytes.size()); })));
    }
  });
}

void File::sync() {
  offload([&] { checked("sync", [&] { return ::fsync(descriptor_); }); });
}

void File::close() {
  if (descriptor_ < 0) return;
  offload([&] { checked("close", [&] { return ::close(std::exchange(descriptor_, -1)); }); });
}

}  // namespace fanout
