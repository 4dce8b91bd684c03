#include "fanout/client/internal/call/call_observers.h"

#include "fanout/client/interceptor.h"

namespace fanout::internal {

// `context` is a copy, so that the Locals that an interceptor sets do not last.
void CallObservers::call_starting(Channel& channel, std::string_view method, Context context,
                                  Metadata& metadata) {
  const auto& interceptors = channel.config().options.interceptors;
  const PlainHandler handler(channel.loop(), context);
  for (; interceptors_passed_ < interceptors.size(); ++interceptors_passed_) {
    interceptors[interceptors_passed_]->before(method, metadata);
  }
}

void CallObservers::call_ended(Channel& channel, const Plan& plan, Context& context,
                               const End& end) {
  const auto duration = [&] { return channel.loop().now() - end.started; };
  if (interceptors_passed_ > 0) {
    const CallSummary summary{plan.head.path,
                              end.reply.peer,
                              end.own.status,
                              end.reply.answer.headers,
                              end.reply.answer.trailers,
                              duration(),
                              end.own.attempts};
    const auto& interceptors = channel.config().options.interceptors;
    const PlainHandler handler(channel.loop(), context);
    while (interceptors_passed_ > 0) interceptors[--interceptors_passed_]->after(summary);
  }
  if (MethodMetrics* metrics = plan.method->metrics()) {
    metrics->call_ended(end.code, duration());
  }
}

}  // namespace fanout::internal
