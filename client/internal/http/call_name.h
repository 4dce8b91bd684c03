#pragma once

#include <string_view>

// An HTTP call is named by its method and its pattern, as in "GET /boxes/{}". One that
// HttpService::request makes has "*" for a pattern.

namespace fanout::internal {

// Whether `name` has that form.
bool is_method_and_pattern(std::string_view name);

// What stands for `method` in the name of such a request. A method may come from a visitor, and
// each name takes memory and a set of metrics, so all the unusual ones are "OTHER".
std::string_view method_in_name(std::string_view method);

// Whether any call could have this name.
bool can_name_an_http_call(std::string_view name);

}  // namespace fanout::internal
