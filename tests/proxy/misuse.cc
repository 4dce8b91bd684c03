// What must not compile.

#include <string>
#include <vector>

#include "fanout/loop/scope.h"
#include "fanout/loop/semaphore.h"
#include "fanout/proxy/combinators.h"
#include "fanout/proxy/task.h"

struct Mails {
  std::vector<std::string> items;
};

fanout::Proxy<Mails> fetch();
void show(const Mails& mails);

void temporaries() {
  const auto named = fetch();
  show(named);
  show(*fetch());
#ifdef CASE_ARROW_ON_A_TEMPORARY  // error: use of deleted function
  for (const auto& item : fetch()->items) (void)item;
#endif
#ifdef CASE_REFERENCE_TO_A_TEMPORARY  // error: use of deleted function
  const Mails& dangling = fetch();
  show(dangling);
#endif
#ifdef CASE_ARROW_ON_A_TEMPORARY_TASK  // error: use of deleted function
  (void)fanout::async([] { return Mails(); })->items;
#endif
#ifdef CASE_WRITING_TO_A_SHARED_RESULT  // error: discards qualifiers
  named->items.clear();
#endif
}

bool conditions([[maybe_unused]] const fanout::Proxy<int>& number,
                const fanout::Proxy<bool>& flag) {
#ifdef CASE_NUMBER_AS_CONDITION  // error: operator bool
  if (number) return true;
#endif
#ifdef CASE_FLAG_AS_CONDITION  // error: operator bool
  if (flag) return true;
#endif
#ifdef CASE_NEGATED_FLAG  // error: operator bool
  if (!flag) return true;
#endif
  return *flag;
}

void discarded([[maybe_unused]] fanout::Semaphore& semaphore) {
#ifdef CASE_DISCARDED_PROXY  // error: nodiscard
  fetch();
#endif
#ifdef CASE_DISCARDED_TASK  // error: nodiscard
  fanout::async([] {});
#endif
#ifdef CASE_UNNAMED_SCOPE  // error: nodiscard
  fanout::Scope({.shield = true});
#endif
#ifdef CASE_DISCARDED_PERMIT  // error: nodiscard
  semaphore.acquire();
#endif
}

void wrong_types([[maybe_unused]] const fanout::Task<int>& task) {
#ifdef CASE_COPIED_TASK  // error: use of deleted function
  const fanout::Task<int> copy = task;
#endif
#ifdef CASE_ANY_OF_TWO_TYPES  // error: take proxies of one type
  (void)fanout::any(task, fetch());
#endif
#ifdef CASE_FALLBACK_WITHOUT_A_VALUE  // error: must return a value
  (void)task.or_else([](const absl::Status&) {});
#endif
}
