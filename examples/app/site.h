#pragma once

#include <fanout/client/service.h>
#include <fanout/web/router.h>

#include <string>

namespace app {

// A single-page app over the profile example's backend: its files, a JSON API, and a few forms.
void add_routes(fanout::web::Router& router, const fanout::Service& profiles,
                const std::string& folder);

// This example's static files, from the repository's root or under Bazel.
std::string static_folder();

}  // namespace app
