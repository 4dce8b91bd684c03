#pragma once

#include <atomic>
#include <memory>

namespace fanout::web::internal {

// A value that is made when it is first asked for, from any thread. It is a cache of its owner's
// other members, so a copy starts out empty. T may be incomplete except where get() is called.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy& /*other*/) noexcept {}
  Lazy& operator=(const Lazy& other) noexcept {
    if (this != &other) reset();
    return *this;
  }
  ~Lazy() { reset(); }

  // Threads that come first at the same time each make a T from `args`, and one of those is kept.
  template <class... Args>
  T& get(const Args&... args) const {
    if (T* value = find()) return *value;
    auto made = std::make_unique<T>(args...);
    T* earlier = nullptr;
    if (!value_.compare_exchange_strong(earlier, made.get())) return *earlier;
    destroy_ = [](T* value) { delete value; };
    return *made.release();
  }

  // Null until get() has been called.
  [[nodiscard]] T* find() const { return value_.load(std::memory_order_acquire); }

  // Not while another thread uses it.
  void reset() noexcept {
    if (find() != nullptr) destroy_(value_.exchange(nullptr));
  }

 private:
  mutable std::atomic<T*> value_ = nullptr;
  mutable void (*destroy_)(T*) = nullptr;
};

}  // namespace fanout::web::internal
