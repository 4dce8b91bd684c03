#pragma once

#include <string>

namespace fanout::web::internal {

// Gives an empty string the capacity of one that an earlier page on this thread used, and takes it
// back at the end. Strings of a page's size miss malloc's fast path, and would grow several times.
class BufferLoan {
 public:
  explicit BufferLoan(std::string& borrower);
  BufferLoan(const BufferLoan&) = delete;
  BufferLoan& operator=(const BufferLoan&) = delete;
  ~BufferLoan();

 private:
  std::string& borrower_;
};

}  // namespace fanout::web::internal
