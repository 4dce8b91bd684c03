#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string>

#include "fanout/loop/metadata.h"

namespace fanout {

// What HttpService::request sends.
struct HttpRequest {
  std::string method = "GET";

  // The path and query, percent-encoded already. It follows the path of the service's URL.
  std::string target = "/";

  Metadata headers = {};
  std::string body = {};
};

struct HttpReply {
  int status = 200;
  Metadata headers = {};
  std::string body = {};  // Decompressed, if it came as gzip or deflate.

  bool ok() const { return status >= 200 && status < 300; }
  bool operator==(const HttpReply&) const = default;
};

// The reply behind the failure of a typed call, if the server gave a status outside 2xx.
std::optional<HttpReply> http_reply(const absl::Status& failure);

}  // namespace fanout
