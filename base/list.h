#pragma once

namespace fanout::internal {

// A base for objects that stand in at most one List at a time, and leave it when destroyed.
class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { unlink(); }

  bool linked() const { return next_ != nullptr; }

  void unlink() {
    if (!linked()) return;
    previous_->next_ = next_;
    next_->previous_ = previous_;
    next_ = nullptr;
  }

 private:
  template <class T>
  friend class List;

  Link* next_ = nullptr;
  Link* previous_ = nullptr;
};

// A queue of objects that it does not own. Nothing allocates, and nothing is synchronised.
template <class T>
class List {
 public:
  List() { head_.next_ = head_.previous_ = &head_; }
  List(const List&) = delete;
  List& operator=(const List&) = delete;
  ~List() {
    while (pop_front() != nullptr) {
    }
  }

  bool empty() const { return head_.next_ == &head_; }

  // Null at the end.
  T* front() const { return item(head_.next_); }
  T* back() const { return item(head_.previous_); }
  T* next(const Link& current) const { return item(current.next_); }

  // `added` may not be in a list.
  void push_back(T& added) {
    Link& link = added;
    link.previous_ = head_.previous_;
    link.next_ = &head_;
    head_.previous_->next_ = &link;
    head_.previous_ = &link;
  }

  T* pop_front() {
    if (empty()) return nullptr;
    Link* first = head_.next_;
    first->unlink();
    return static_cast<T*>(first);
  }

  // Moves all of `other` to the end of this list.
  void splice_back(List& other) {
    if (other.empty()) return;
    other.head_.next_->previous_ = head_.previous_;
    head_.previous_->next_ = other.head_.next_;
    other.head_.previous_->next_ = &head_;
    head_.previous_ = other.head_.previous_;
    other.head_.next_ = other.head_.previous_ = &other.head_;
  }

 private:
  T* item(Link* link) const { return link == &head_ ? nullptr : static_cast<T*>(link); }

  Link head_;
};

}  // namespace fanout::internal
