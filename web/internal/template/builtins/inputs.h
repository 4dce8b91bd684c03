#pragma once

#include <cstddef>

#include "fanout/web/internal/template/builtins/digests.h"
#include "fanout/web/internal/template/function.h"

namespace fanout::web::internal::templates {

// What a builtin works with: a settled value for each of its parameters, and what belongs to the
// render as a whole.
struct Inputs {
  Arguments arguments;
  Digests& digests;

  const Value& operator[](std::size_t index) const { return arguments[index]; }
};

}  // namespace fanout::web::internal::templates
