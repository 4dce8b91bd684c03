#pragma once

#include <unistd.h>

#include <string>
#include <vector>

namespace fanout::test {

// The command for a headless Chromium that keeps its files in `profile` and reaches only loopback.
inline std::vector<std::string> headless_chromium(const std::string& profile) {
  std::vector<std::string> command = {
      "env", "HOME=" + profile, "TMPDIR=/tmp", "chromium", "--headless", "--disable-gpu",
      "--disable-quic", "--no-first-run",
      // Or it drops keys and clicks until a page's first frame.
      "--allow-pre-commit-input", "--disable-background-networking", "--disable-component-update",
      "--disable-sync", "--disable-dev-shm-usage", "--log-level=3",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server",
      "--user-data-dir=" + profile};
  if (geteuid() == 0) command.emplace_back("--no-sandbox");
  return command;
}

}  // namespace fanout::test
