#pragma once

#include <absl/status/status.h>
#include <google/protobuf/any.pb.h>
#include <google/protobuf/message_lite.h>

#include <optional>
#include <string>
#include <vector>

// A failure's details travel as a google.rpc.Status. The library does not define that message,
// since its users' programs do.
namespace fanout::web::internal {

std::vector<google::protobuf::Any> details_of(const absl::Status& status);
void add_detail(absl::Status& status, const google::protobuf::MessageLite& detail);

// That message, serialised, if `status` has one.
std::optional<std::string> rich_status_of(const absl::Status& status);

}  // namespace fanout::web::internal
