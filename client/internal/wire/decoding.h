#pragma once

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>

#include "fanout/loop/error.h"

namespace fanout::internal {

// Runs a codec, and returns its status. An exception must fail only its own call: a transport
// cannot be unwound, since its frames are those of a C library or of another call.
template <class Decode>
absl::Status decoding(Decode decode) noexcept {
  try {
    return decode();
  } catch (...) {
    return absl::InternalError(
        absl::StrCat("the reply could not be decoded: ", current_error().what()));
  }
}

}  // namespace fanout::internal
