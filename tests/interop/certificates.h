#pragma once

#include <gtest/gtest.h>

#include <string>

#include "tests/support/subprocess.h"

namespace fanout::test {

// A folder from make_certificate.sh, which runs at the first use.
inline const std::string& certificates() {
  static const std::string kFolder = [] {
    std::string folder = ::testing::TempDir();
    EXPECT_EQ(Subprocess({"tests/support/make_certificate.sh", folder}).wait(), 0);
    return folder;
  }();
  return kFolder;
}

}  // namespace fanout::test
