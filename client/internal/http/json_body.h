#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <google/protobuf/message.h>

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fanout/client/internal/wire/attempt.h"

// The bodies of typed HTTP calls: a message, or an array of them, as JSON.
namespace fanout::internal {

template <class T>
concept JsonObject = std::derived_from<T, google::protobuf::Message>;

template <class T>
concept JsonBody = JsonObject<T> || (std::same_as<T, std::vector<typename T::value_type>> &&
                                     JsonObject<typename T::value_type>);

// Appends the body of a request with that method.
absl::Status encode_json(const google::protobuf::Message& body, std::string_view method,
                         std::string& out);

template <JsonObject T>
absl::Status encode_json(const std::vector<T>& body, std::string_view method, std::string& out) {
  absl::Status status;
  out += '[';
  for (const T& element : body) {
    if (&element != body.data()) out += ',';
    status.Update(encode_json(element, method, out));
  }
  out += ']';
  return status;
}

absl::Status decode_object(std::string_view text, google::protobuf::Message& reply);
absl::Status decode_array(std::string_view text, const google::protobuf::Message& prototype,
                          absl::FunctionRef<google::protobuf::Message&()> add);

// Makes a reply's value from its JSON. Empty text gives an empty value.
using JsonDecoder = absl::StatusOr<OpaqueReply> (*)(std::string_view text);

template <JsonBody Reply>
absl::StatusOr<OpaqueReply> decode_json(std::string_view text) {
  auto reply = std::make_unique<Reply>();
  absl::Status status;
  if constexpr (JsonObject<Reply>) {
    status = decode_object(text, *reply);
  } else {
    status = decode_array(text, Reply::value_type::default_instance(),
                          [&]() -> google::protobuf::Message& { return reply->emplace_back(); });
  }
  if (!status.ok()) return status;
  return make_opaque(std::move(reply));
}

}  // namespace fanout::internal
