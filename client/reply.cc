#include "fanout/client/reply.h"

#include <absl/strings/cord.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/any.pb.h>
#include <google/protobuf/unknown_field_set.h>

#include <string>

namespace fanout::internal {
namespace {

constexpr int kDetailsField = 3;  // Of google.rpc.Status.

}  // namespace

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
