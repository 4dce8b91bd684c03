#pragma once

#include <string>
#include <string_view>

namespace fanout::internal {

// The function that `return_address` lies in, or nothing if the program has no symbol for it. It
// reads the program's file.
std::string calling_function(const void* return_address);

// Whether `function` is inside this library or the standard one, and so says nothing to a user.
bool is_plumbing(std::string_view function);

}  // namespace fanout::internal
