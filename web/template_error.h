#pragma once

#include <stdexcept>

namespace fanout::web {

// A mistake in a template, or in the values that it was given. what() names the file, line and
// column, says what is wrong, and shows the line.
class TemplateError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace fanout::web
