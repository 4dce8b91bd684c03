#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "fanout/client/internal/wire/attempt.h"

namespace fanout::internal {

// Turns the headers and data of one HTTP/2 response into a protocol's answer to an attempt. A
// function that returns an Outcome has ended the reply, and nothing may be fed after it.
class ResponseReader {
 public:
  virtual void header(const Attempt& attempt, std::string_view name, std::string_view value) = 0;
  virtual std::optional<Outcome> headers_ended(Attempt& attempt, bool end_of_stream) = 0;
  virtual std::optional<Outcome> data(Attempt& attempt, std::string_view bytes) = 0;

  // The stream ended with a DATA frame.
  virtual Outcome data_ended(Attempt& attempt) = 0;

  // Whether the server has said anything.
  virtual bool begun() const = 0;

  // How much more is known to be on its way.
  virtual std::size_t bytes_to_come() const { return 0; }

  // The attempt has gone, though its stream may last a while.
  virtual void abandon() {}

 protected:
  ~ResponseReader() = default;
};

}  // namespace fanout::internal
