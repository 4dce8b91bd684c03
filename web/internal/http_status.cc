#include "fanout/web/internal/http_status.h"

#include <boost/beast/http/status.hpp>
#include <ostream>  // Beast uses it without including it.

namespace fanout::web::internal {

std::string_view status_text(int status) {
  namespace http = boost::beast::http;
  const http::status known = http::int_to_status(status);
  if (known == http::status::unknown) return "";
  return http::obsolete_reason(known);
}

}  // namespace fanout::web::internal
