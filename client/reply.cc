#include "fanout/client/reply.h"

#include <absl/strings/cord.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/any.pb.h>
#include <google/protobuf/unknown_field_set.h>

#include <stdexcept>

#include "fanout/client/internal/call/call.h"
#include "fanout/proxy/internal/failure.h"

namespace fanout::internal {
namespace {

constexpr int kDetailsField = 3;  // Of google.rpc.Status.

const Result& result_of(const Handle& handle) {
  auto* call = dynamic_cast<Call*>(&*handle);
  if (call == nullptr) {
    throw std::invalid_argument(
        "fanout: only the proxy that Service::async returned has headers and trailers");
  }
  if (const FailurePtr failure = call->wait(); !call->ready()) failure->raise();
  return call->result();
}

}  // namespace

Metadata headers_of(const Handle& call) { return result_of(call).answer.headers; }

Metadata trailers_of(const Handle& call) { return result_of(call).answer.trailers; }

bool find_error_detail(const absl::Status& status, google::protobuf::MessageLite& detail) {
  const auto payload = status.GetPayload(kRichStatusPayload);
  google::protobuf::UnknownFieldSet fields;
  if (!payload || !fields.ParseFromString(std::string(*payload))) return false;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    google::protobuf::Any any;
    if (field.number() == kDetailsField &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED &&
        any.ParseFromString(field.length_delimited()) &&
        absl::EndsWith(any.type_url(), absl::StrCat("/", detail.GetTypeName()))) {
      return detail.ParseFromString(any.value());
    }
  }
  return false;
}

}  // namespace fanout::internal
