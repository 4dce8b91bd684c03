#pragma once

#include <memory>

#include "fanout/base/list.h"

// What a cache needs done while nobody calls it.
namespace fanout::internal::cache {

class Sweepable {
 public:
  // Frees what has expired. False if nothing is left, and then it is not called again.
  virtual bool sweep() = 0;

 protected:
  ~Sweepable() = default;
};

// Has the shared loop sweep `cache` every second, for as long as it lives. From any thread.
void start_sweeping(std::weak_ptr<Sweepable> cache);

// Locks that fork() must hold. Otherwise a child could inherit one from a thread that it does not
// have, and wait for ever.
class ForkLockable {
 public:
  virtual void lock_all() = 0;
  virtual void unlock_all() = 0;

 protected:
  ~ForkLockable() = default;
};

// Has fork() hold them while it lives.
class ForkRegistration : public Link {
 public:
  explicit ForkRegistration(ForkLockable& locks);
  ~ForkRegistration();

  ForkLockable& locks() const { return locks_; }

 private:
  ForkLockable& locks_;
};

}  // namespace fanout::internal::cache
