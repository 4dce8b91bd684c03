#pragma once

#include <string_view>

#include "fanout/client/internal/request/fields/arguments.h"

namespace fanout {

enum class CallShape { kUnary, kServerStream, kClientStream, kBidiStream };

// What running a method does at the server, and so what the client may do with a call to it.
enum class Effects {
  kSideEffects,  // Never repeated, and stopped only by cancel() or its deadline.
  kIdempotent,   // May also be retried and hedged.
  kNone,         // Is also cancelled with its scope or its last proxy.
};

// As an argument of a call, leaves its field unset: service.async(search, fanout::unset, 10).
inline constexpr internal::Unset unset;

namespace internal {

constexpr bool is_method_path(std::string_view path) {
  for (const char c : path) {
    if (c <= ' ' || c > '~' || c == '?' || c == '#') return false;
  }
  const auto slash = path.find('/', 1);
  return path.starts_with('/') && slash > 1 && slash == path.rfind('/') && !path.ends_with('/');
}

// Not constexpr, so that reaching it in a constant expression is an error that shows its name.
inline void a_method_path_must_look_like_slash_package_dot_service_slash_method() {}

}  // namespace internal

// Names one RPC and its types. protoc-gen-fanout writes a constant for each in a .proto file. One
// written by hand takes whole request messages only:
//
//   constexpr fanout::Method<Request, Reply> get_score{"/demo.Profile/GetScore"};
template <class Req, class Rep, CallShape Shape = CallShape::kUnary,
          class Fields = internal::NoFields>
class Method {
 public:
  using Request = Req;
  using Reply = Rep;
  using RequestFields = Fields;
  static constexpr CallShape kShape = Shape;

  // A path that is not "/package.Service/Method" does not compile.
  consteval explicit Method(std::string_view path, Effects effects = Effects::kSideEffects)
      : path_(path), effects_(effects) {
    if (!internal::is_method_path(path)) {
      internal::a_method_path_must_look_like_slash_package_dot_service_slash_method();
    }
  }

  // Refers to static storage.
  constexpr std::string_view path() const { return path_; }
  constexpr Effects effects() const { return effects_; }

  // Copies that say what the .proto file does not, for want of an idempotency_level.
  [[nodiscard]] constexpr Method no_side_effects() const { return with(Effects::kNone); }
  [[nodiscard]] constexpr Method idempotent() const { return with(Effects::kIdempotent); }

 private:
  constexpr Method with(Effects effects) const {
    Method copy = *this;
    copy.effects_ = effects;
    return copy;
  }

  std::string_view path_;
  Effects effects_;
};

}  // namespace fanout
