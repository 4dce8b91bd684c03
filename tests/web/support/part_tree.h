#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fanout/web/page.h"

// Random nestings of sections and deferred parts, with waits, failures and timeouts.
namespace fanout::test {

struct PageStep {
  enum class Kind : std::uint8_t { kText, kWait, kFailure, kSection, kDefer };

  Kind kind = Kind::kText;
  std::string html{};
  int milliseconds = 0;  // Of a wait, or before a failure. Even, and so never at a timeout.

  // Of a part.
  web::PartOptions options{};
  bool is_left_running = false;  // The handler holds its task, and not the part around it.
  std::vector<PageStep> steps{};
};

// The body of a page, which the seed alone decides.
std::vector<PageStep> random_parts(unsigned seed);

void write_parts(web::Page& page, const std::vector<PageStep>& steps);

// The same as a template, which calls wait(milliseconds) and fail(milliseconds).
std::string as_template(const std::vector<PageStep>& steps);

}  // namespace fanout::test
