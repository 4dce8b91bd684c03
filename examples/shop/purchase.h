#pragma once

#include <cstdint>

#include "examples/shop/site.h"
#include "shop.pb.h"

namespace shop {

enum class Purchase : std::uint8_t {
  kPaid,
  kTooFewInStock,  // Nothing was charged.
  kNotCharged,     // A step failed, and it is certain that nothing was charged.
  kUnknown,        // The charge may or may not have been made.
};

// Saves the order, holds its stock and takes the money. Every step is idempotent for the order's
// id, so whatever the outcome it is safe to call this again: the buyer pays at most once.
Purchase buy(const Backends& backends, const Order& order);

}  // namespace shop
