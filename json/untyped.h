#pragma once

#include <google/protobuf/message.h>

#include "fanout/json/memory_budget.h"
#include "fanout/json/reader.h"

namespace fanout::internal {

// Reads into an empty google.protobuf.Value, Struct or ListValue. An integer beyond 2^53, which a
// double might round, is kept as a string, as the JSON mapping writes any 64-bit integer.
void read_untyped(JsonReader& reader, MemoryBudget& budget, google::protobuf::Message& message);

}  // namespace fanout::internal
