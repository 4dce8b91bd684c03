#pragma once

#include <google/protobuf/descriptor.h>

#include <string>

namespace fanout::proto {

// The specialisation of FanoutFields through which a call's arguments set the fields of `request`.
// client/internal/request/fields/arguments.h is its other half.
std::string fields_struct(const google::protobuf::Descriptor& request);

}  // namespace fanout::proto
