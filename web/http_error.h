#pragma once

#include <stdexcept>
#include <string>

namespace fanout::web {

// Ends a handler with the error page for a status from 400 to 599. A status below 500 is the
// visitor's doing: it is not logged or counted as a failure, and the default page shows `message`.
class HttpError : public std::runtime_error {
 public:
  explicit HttpError(int status, const std::string& message = "")
      : std::runtime_error(message), status_(status >= 400 && status <= 599 ? status : 500) {}

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

}  // namespace fanout::web
