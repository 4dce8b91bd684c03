#pragma once

#include <vector>

namespace fanout::web::internal {

// This thread's spare objects of one type. Null once the thread has begun to end: a Loop that is
// itself static or thread-local may finish its pages after that.
template <class T>
std::vector<T>* spare_list() {
  thread_local bool is_gone = false;
  struct List : std::vector<T> {
    ~List() { is_gone = true; }
  };
  if (is_gone) return nullptr;
  thread_local List list;
  return &list;
}

}  // namespace fanout::web::internal
