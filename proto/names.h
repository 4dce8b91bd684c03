#pragma once

#include <string>

namespace fanout::proto {

// "GetURLPath" gives "get_url_path". A C++ keyword or a macro of the C library gains a "_".
std::string snake_case_identifier(const std::string& name);

// "shop.v1" and "CartService" give "shop::v1::cart_service_rpc".
std::string service_namespace(const std::string& package, const std::string& service);

}  // namespace fanout::proto
