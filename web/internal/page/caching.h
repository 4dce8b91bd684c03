#pragma once

#include <string_view>

#include "fanout/web/headers.h"

// What the headers of a response tell caches.
namespace fanout::web::internal {

// Whether this header lets a cache keep a response, or says for how long. One that only forbids,
// such as "Cache-Control: no-store", does not.
bool permits_caching(std::string_view name, std::string_view value);

// Whether the headers invite a cache that serves many visitors, such as a CDN, to keep the
// response.
bool invites_shared_caches(const Headers& headers);

// Whether no intermediary may change the body, as compression does.
bool forbids_transforms(const Headers& headers);

// Changes the headers so that no cache keeps the response, or takes it for one that it has.
void forbid_caching(Headers& headers);

}  // namespace fanout::web::internal
