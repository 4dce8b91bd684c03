#pragma once

#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/execution/outstanding_work.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/prefer.hpp>
#include <boost/asio/system_executor.hpp>
#include <boost/system/system_error.hpp>
#include <exception>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "fanout/loop/log.h"
#include "fanout/proxy/internal/interop/foreign_operation.h"
#include "fanout/proxy/internal/interop/notifier.h"
#include "fanout/proxy/promise.h"
#include "fanout/proxy/task.h"

namespace fanout {

// A completion token that makes an Asio operation read like a blocking call, in a coroutine:
//
//   std::size_t n = socket.async_read_some(buffer, fanout::use_wait);
//
// A leading error_code is thrown as boost::system::system_error, and a leading exception_ptr is
// rethrown. What is left is returned: nothing, one value or a tuple.
//
// Cancellation and the scope's deadline cancel the operation and wait for it to end, so buffers may
// lie on the stack. They then throw as any wait does, unless it succeeded all the same.
struct UseWait {};
inline constexpr UseWait use_wait;

// The same, but the operation gives a Task at once.
struct UseTask {};
inline constexpr UseTask use_task;

namespace internal {

template <class... Values>
auto unpack(Values&&... values) {
  if constexpr (sizeof...(Values) == 1) {
    return (std::forward<Values>(values), ...);
  } else if constexpr (sizeof...(Values) > 1) {
    return std::make_tuple(std::forward<Values>(values)...);
  }
}

// The type that asio_outcome() gives. Asio asks for it while it weighs overloads, some with
// arguments that make no sense, so it may not need their types to be complete.
template <class... Values>
struct Unpacked : std::type_identity<std::tuple<Values...>> {};
template <>
struct Unpacked<> : std::type_identity<void> {};
template <class Value>
struct Unpacked<Value> : std::type_identity<Value> {};

template <class... Results>
struct AsioOutcome : Unpacked<Results...> {};
template <class... Values>
struct AsioOutcome<boost::system::error_code, Values...> : Unpacked<Values...> {};
template <class... Values>
struct AsioOutcome<std::exception_ptr, Values...> : Unpacked<Values...> {};

// What a wait makes of a handler's arguments. An `interruption` explains a failure better than they
// do.
template <class... Values>
auto asio_outcome(const std::exception_ptr& /*interruption*/, Values... values) {
  return unpack(std::move(values)...);
}
template <class... Values>
auto asio_outcome(const std::exception_ptr& interruption, boost::system::error_code error,
                  Values... values) {
  if (!error) return unpack(std::move(values)...);
  if (interruption) std::rethrow_exception(interruption);
  throw boost::system::system_error(error);
}
template <class... Values>
auto asio_outcome(const std::exception_ptr& interruption, std::exception_ptr error,
                  Values... values) {
  if (!error) return unpack(std::move(values)...);
  if (interruption) std::rethrow_exception(interruption);
  std::rethrow_exception(std::move(error));
}

// It runs on the coroutine's loop, and so do the steps of a composed operation: they cannot race
// with the cancellation signal. If Asio drops it uncalled, the promise breaks.
template <class... Results>
struct AsioHandler {
  using executor_type = boost::asio::io_context::executor_type;
  using cancellation_slot_type = boost::asio::cancellation_slot;

  executor_type get_executor() const noexcept { return executor; }
  cancellation_slot_type get_cancellation_slot() const noexcept { return slot; }
  void operator()(Results... results) const {
    promise.set_value(std::tuple<Results...>(std::move(results)...));
  }

  Promise<std::tuple<Results...>> promise;
  executor_type executor;
  cancellation_slot_type slot;
};

struct AsioCanceller {
  void cancel() {
    try {
      signal.emit(boost::asio::cancellation_type::terminal);
    } catch (...) {
      report_current_exception("the cancellation handler of an Asio operation");
    }
  }

  boost::asio::cancellation_signal signal;
};

// Completes an Asio handler with the result of a proxy.
template <class T, class Handler>
class AsioNotifier final : public Notifier {
 public:
  static void begin(Handle source, Handler handler) {
    auto slot = boost::asio::get_associated_cancellation_slot(handler);
    auto* notifier = new AsioNotifier(std::move(source), std::move(handler));
    if (slot.is_connected()) slot.template emplace<Canceller>(*notifier);
    notifier->launch();
  }

 private:
  struct Canceller {
    explicit Canceller(State& notifier) : keep(notifier), target(notifier) {}
    void operator()(boost::asio::cancellation_type /*type*/) const { target.cancel(); }

    Reference keep;
    State& target;
  };

  AsioNotifier(Handle source, Handler handler)
      : Notifier(std::move(source)), pending_({work_for(handler), std::move(handler)}) {}

  static auto work_for(const Handler& handler) {
    return boost::asio::prefer(boost::asio::get_associated_executor(handler),
                               boost::asio::execution::outstanding_work.tracked);
  }

  void complete_with(Handle settled) override {
    auto [executor, handler] = std::move(pending_).value();
    pending_.reset();
    boost::asio::post(executor,
                      [handler = std::move(handler), settled = std::move(settled)]() mutable {
                        complete_on_executor(std::move(handler), *settled);
                      });
  }

  // An exception goes to whoever runs the handler's executor. The threads of the system executor,
  // which serves a handler that names none, would end the process.
  static void complete_on_executor(Handler handler, State& settled) {
    try {
      complete(std::move(handler), settled);
    } catch (...) {
      using Executor = boost::asio::associated_executor_t<Handler>;
      if (!std::is_same_v<Executor, boost::asio::system_executor>) throw;
      report_current_exception("the completion handler of async_wait");
    }
  }

  static void complete(Handler handler, State& settled) {
    boost::asio::get_associated_cancellation_slot(handler).clear();
    std::exception_ptr error;
    Stored<T> value{};
    try {
      settled.get();
      value = take_value<T>(settled);
    } catch (...) {
      error = std::current_exception();
    }
    if constexpr (std::is_void_v<T>) {
      std::move(handler)(error);
    } else {
      std::move(handler)(error, std::move(value));
    }
  }

  using Work = std::invoke_result_t<decltype(&work_for), const Handler&>;
  std::optional<std::pair<Work, Handler>> pending_;
};

template <class T>
struct AsioSignature : std::type_identity<void(std::exception_ptr, T)> {};
template <>
struct AsioSignature<void> : std::type_identity<void(std::exception_ptr)> {};

}  // namespace internal

// A proxy as an Asio operation, which completes with (std::exception_ptr, T) on the handler's
// executor. T must have a default constructor.
//
//   Score score = co_await fanout::async_wait(proxy, boost::asio::use_awaitable);
//
// Asio's cancellation lets go of the proxy, and completes with a CANCELLED Error.
template <class T, class Token>
auto async_wait(Proxy<T> proxy, Token&& token) {
  return boost::asio::async_initiate<Token, typename internal::AsioSignature<T>::type>(
      [](auto handler, Proxy<T> source) {
        internal::AsioNotifier<T, decltype(handler)>::begin(
            internal::Access::handle(std::move(source)), std::move(handler));
      },
      token, std::move(proxy));
}

}  // namespace fanout

template <class... Results>
struct boost::asio::async_result<fanout::UseWait, void(Results...)> {
  using return_type = typename fanout::internal::AsioOutcome<std::decay_t<Results>...>::type;

  template <class Initiation, class... Arguments>
  static return_type initiate(Initiation&& initiation, fanout::UseWait /*token*/,
                              Arguments&&... arguments) {
    namespace internal = fanout::internal;
    internal::AsioCanceller canceller;
    internal::AsioHandler<std::decay_t<Results>...> handler{
        .promise = decltype(handler.promise)(),
        .executor = internal::begin_foreign_operation().get_executor(),
        .slot = canceller.signal.slot()};
    auto results = handler.promise.proxy();
    std::forward<Initiation>(initiation)(std::move(handler), std::forward<Arguments>(arguments)...);
    const std::exception_ptr interruption = internal::await_foreign_operation(
        *internal::Access::handle(results),
        internal::Callback::to<&internal::AsioCanceller::cancel>(&canceller));
    return std::apply(
        [&](auto&&... values) {
          return internal::asio_outcome(interruption, std::forward<decltype(values)>(values)...);
        },
        *std::move(results));
  }
};

template <class... Results>
struct boost::asio::async_result<fanout::UseTask, void(Results...)> {
  using Waiting = async_result<fanout::UseWait, void(Results...)>;
  using return_type = fanout::Task<typename Waiting::return_type>;

  // References will do, since a task starts the operation before it first suspends.
  template <class Initiation, class... Arguments>
  static return_type initiate(Initiation&& initiation, fanout::UseTask /*token*/,
                              Arguments&&... arguments) {
    return fanout::async([&] {
      return Waiting::initiate(std::forward<Initiation>(initiation), {},
                               std::forward<Arguments>(arguments)...);
    });
  }
};
