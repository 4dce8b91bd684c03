#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <string_view>
#include <utility>

#include "fanout/json/reader.h"

namespace fanout::internal {

// Where a parsed value goes: into a singular field, or at the end of a repeated one.
struct FieldSlot {
  using Message = google::protobuf::Message;
  using Reflection = google::protobuf::Reflection;
  using Descriptor = google::protobuf::FieldDescriptor;

  template <class T>
  using Setter = void (Reflection::*)(Message*, const Descriptor*, T) const;

  template <class T>
  void store(Setter<T> set, Setter<T> add, T value) const {
    (reflection.*(field.is_repeated() ? add : set))(&message, &field, std::move(value));
  }

  // Stores a number, bool, string or bytes from its text. Any of them may come in quotes, and a
  // map's key always does. `reader` is only there to fail.
  void store_scalar(const JsonReader& reader, std::string_view text) const;

  // Stores zero, or what is empty.
  void store_default(const JsonReader& reader) const;

  Message& new_message() const {
    return field.is_repeated() ? *reflection.AddMessage(&message, &field)
                               : *reflection.MutableMessage(&message, &field);
  }

  void clear() const { reflection.ClearField(&message, &field); }

  Message& message;
  const Reflection& reflection;
  const Descriptor& field;
};

}  // namespace fanout::internal
