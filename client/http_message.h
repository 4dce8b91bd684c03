#pragma once

#include <absl/status/status.h>

#include <cstddef>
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

  // For a Cache, which is bounded in bytes.
  std::size_t bytes_used() const {
    std::size_t bytes = sizeof(*this) + body.capacity();
    for (const auto& header : headers) {
      bytes += sizeof(header) + header.first.size() + header.second.size();
    }
    return bytes;
  }

  bool operator==(const HttpReply&) const = default;
};

// The reply behind the failure of a typed call, if the server gave a status outside 2xx.
std::optional<HttpReply> http_reply(const absl::Status& failure);

}  // namespace fanout
