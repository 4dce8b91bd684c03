#include "examples/shop/purchase.h"

#include "shop.fanout.h"

namespace shop {
namespace {

// A step that failed may have run all the same, with only its reply lost. Release gives back the
// stock, and settles whether the order is paid. If it fails too, the hold ends by itself.
Purchase undo(const Backends& backends, const Order& order, Purchase if_unsettled) {
  auto state = backends.inventory.async(inventory_rpc::release, order.id());
  if (!state.ok()) return if_unsettled;
  return state->paid() ? Purchase::kPaid : Purchase::kNotCharged;
}

}  // namespace

// Each step waits for the one before: money is taken only for an order that is on record and in
// stock, so nothing that matters to the buyer can fail after the charge.
Purchase buy(const Backends& backends, const Order& order) {
  if (!backends.orders.async(orders_rpc::save_order, order).ok()) return Purchase::kNotCharged;

  const absl::Status reserved = backends.inventory.async(inventory_rpc::reserve, order).status();
  if (absl::IsFailedPrecondition(reserved)) return Purchase::kTooFewInStock;
  if (!reserved.ok()) return undo(backends, order, Purchase::kNotCharged);

  if (backends.payments.async(payments_rpc::charge, order.id(), order.cents()).ok()) {
    return Purchase::kPaid;
  }
  return undo(backends, order, Purchase::kUnknown);
}

}  // namespace shop
