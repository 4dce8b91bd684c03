#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message_lite.h>

#include <optional>

#include "fanout/loop/metadata.h"
#include "fanout/proxy/proxy.h"

// What a reply carries beside its message.
namespace fanout {

// The payload of a failed call's status that holds the server's google.rpc.Status, serialised.
inline constexpr char kRichStatusPayload[] = "type.googleapis.com/google.rpc.Status";

namespace internal {

Metadata headers_of(const Handle& call);
Metadata trailers_of(const Handle& call);
bool find_error_detail(const absl::Status& status, google::protobuf::MessageLite& detail);

}  // namespace internal

// These wait for the call's end, whether it succeeds or fails. `call` must be what Service::async
// returned, or a copy: for any other proxy they throw std::invalid_argument.
template <class Reply>
Metadata headers(const Proxy<Reply>& call) {
  return internal::headers_of(internal::Access::handle(call));
}
template <class Reply>
Metadata trailers(const Proxy<Reply>& call) {
  return internal::trailers_of(internal::Access::handle(call));
}

// The first message of type Detail, such as google::rpc::BadRequest, among a failure's rich
// details.
template <class Detail>
std::optional<Detail> error_detail(const absl::Status& status) {
  Detail detail;
  if (!internal::find_error_detail(status, detail)) return std::nullopt;
  return detail;
}

}  // namespace fanout
