#pragma once

#include <absl/status/statusor.h>
#include <google/protobuf/descriptor.h>

#include <string>

namespace fanout::proto {

// "shop/cart.proto" gives "shop/cart.fanout.h".
std::string header_name(const google::protobuf::FileDescriptor& file);

// The text of that header, or an error that names the two things whose C++ names would clash.
absl::StatusOr<std::string> header_text(const google::protobuf::FileDescriptor& file);

}  // namespace fanout::proto
