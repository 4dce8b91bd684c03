#include "fanout/client/internal/call/plan.h"

namespace fanout::internal {

void make_plan(Plan& plan, MethodState& method, const CallSpec& spec, const CallOptions* own) {
  const MethodSettings& settings = method.settings;
  plan.method = &method;
  plan.effects = spec.effects;
  plan.hash_key = settings.find(&CallOptions::hash_key, own);

  Head& head = plan.head;
  head.path = spec.path;
  head.shape = spec.shape;
  if (const auto* how = settings.find(&CallOptions::compression, own)) head.compression = *how;
  if (const auto* wait = settings.find(&CallOptions::wait_for_ready, own)) {
    head.wait_for_ready = *wait;
  }
  head.max_receive_bytes =
      settings.limit(&CallOptions::max_receive_bytes, own, head.max_receive_bytes);
  head.max_metadata_bytes =
      settings.limit(&CallOptions::max_metadata_bytes, own, head.max_metadata_bytes);

  if (spec.shape == CallShape::kUnary || spec.shape == CallShape::kClientStream) {
    plan.reply_prototype = spec.reply_prototype;
    plan.static_prototype = !spec.owner;
  }

  const bool may_run_twice =
      spec.effects != Effects::kSideEffects || settings.declared_repeatable();
  if (!may_run_twice) return;
  const CallOptions& repetition = *settings.repetition(own);
  if (repetition.retry) plan.retry = &*repetition.retry;
  if (repetition.hedge && spec.shape == CallShape::kUnary) plan.hedge = &*repetition.hedge;
}

}  // namespace fanout::internal
