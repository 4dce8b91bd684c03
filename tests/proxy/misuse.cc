// What must not compile.

#include <boost/asio/awaitable.hpp>
#include <string>
#include <vector>

#include "fanout/loop/scope.h"
#include "fanout/loop/semaphore.h"
#include "fanout/proxy/actor.h"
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
#ifdef CASE_ARROW_ON_A_TEMPORARY  // error: give the proxy a name before using ->
  for (const auto& item : fetch()->items) (void)item;
#endif
#ifdef CASE_REFERENCE_TO_A_TEMPORARY  // error: put * before the temporary proxy
  const Mails& dangling = fetch();
  show(dangling);
#endif
#ifdef CASE_ARROW_ON_A_TEMPORARY_TASK  // error: give the proxy a name before using ->
  (void)fanout::async([] { return std::string(); })->size();
#endif
#ifdef CASE_WRITING_TO_A_SHARED_RESULT  // error: const std::vector
  named->items.clear();
#endif
}

bool conditions([[maybe_unused]] const fanout::Proxy<int>& number,
                const fanout::Proxy<bool>& flag) {
#ifdef CASE_NUMBER_AS_CONDITION  // error: write proxy.ok()
  if (number) return true;
#endif
#ifdef CASE_FLAG_AS_CONDITION  // error: write proxy.ok()
  if (flag) return true;
#endif
#ifdef CASE_NEGATED_FLAG  // error: write proxy.ok()
  if (!flag) return true;
#endif
  return *flag;
}

void discarded([[maybe_unused]] fanout::Semaphore& semaphore) {
#ifdef CASE_DISCARDED_PROXY  // error: or use send()
  fetch();
#endif
#ifdef CASE_DISCARDED_TASK  // error: keep the Task in a variable
  fanout::async([] {});
#endif
#ifdef CASE_UNNAMED_SCOPE  // error: give the Scope a name
  fanout::Scope{{.shield = true}};
#endif
#ifdef CASE_DISCARDED_PERMIT  // error: keep the permit
  semaphore.acquire();
#endif
}

void wrong_types([[maybe_unused]] const fanout::Task<int>& task) {
#ifdef CASE_COPIED_TASK  // error: deleted
  const fanout::Task<int> copy = task;
#endif
#ifdef CASE_ANY_OF_TWO_TYPES  // error: take proxies of one type
  (void)fanout::any(task, fetch());
#endif
#ifdef CASE_FALLBACK_WITHOUT_A_VALUE  // error: must return a value
  (void)task.or_else([](const absl::Status&) {});
#endif
#ifdef CASE_VALUE_GIVEN_TO_OR_ELSE  // error: for a plain fallback, use value_or
  (void)task.or_else(0);
#endif
#ifdef CASE_THEN_OF_ANOTHER_TYPE  // error: must take the proxy's value
  (void)task.then([](const Mails&) {});
#endif
#ifdef CASE_CALLBACK_WITHOUT_THE_PROXY  // error: must take the proxy
  task.on_settled([] {});
#endif
#ifdef CASE_TASK_WITH_ARGUMENTS  // error: pass a lambda that captures them
  (void)fanout::async(show);
#endif
}

void temporary_tasks([[maybe_unused]] const fanout::Actor<int>& actor) {
#ifdef CASE_TASK_KEPT_AS_A_PROXY  // error: as a Task or auto
  const fanout::Proxy<int> sliced = fanout::async([] { return 1; });
#endif
#ifdef CASE_TASKS_IN_A_LIST_OF_PROXIES  // error: as a Task or auto
  const std::vector<fanout::Proxy<char>> copies = {fanout::async([] { return 'a'; })};
#endif
#ifdef CASE_CALLBACK_OF_A_TEMPORARY_TASK  // error: give the task a name
  fanout::async([] {}).on_settled([](const auto&) {});
#endif
#ifdef CASE_TEMPORARY_TASK_IN_A_MESSAGE  // error: give the task a name
  actor.send([](int&, int) {}, fanout::async([] { return 1; }));
#endif
}

boost::asio::awaitable<int> serve();

void lazy_coroutines() {
#ifdef CASE_AWAITABLE_IN_A_SCOPE  // error: would start only after the scope has ended
  (void)fanout::with_scope({}, serve);
#endif
}
