#pragma once

#include <functional>

#include "fanout/web/request.h"

namespace fanout::web {

// Says whether to trace a request. With several loops it is called on several threads at once.
using Sampler = std::function<bool(const Request&)>;

// Follows the decision in a request's traceparent, and picks `share` of those that have none at
// random. Throws std::invalid_argument unless `share` is from 0 to 1.
Sampler sample(double share);

}  // namespace fanout::web
