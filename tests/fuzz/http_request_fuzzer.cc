// Whatever a client sends, the server's parser stays within its limits, accepts nothing whose end
// is in doubt, and finds the same requests however the bytes are cut into reads.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/web/internal/server/request_parser.h"
#include "tests/fuzz/property.h"

namespace fanout::test {
namespace {

using web::internal::RequestParser;

constexpr std::size_t kMaxHeaderBytes = 200;
constexpr std::size_t kMaxBodyBytes = 20;

void require_sound(const web::Request& request, const RequestParser& parser) {
  require(!request.method().empty() && request.body().size() <= kMaxBodyBytes);
  require(parser.request_bytes() <= kMaxHeaderBytes + kMaxBodyBytes);
  require(request.target().find_first_of(" \r\n") == std::string::npos);
  for (const auto [name, value] : request.headers()) {
    require(!name.empty() && value.find_first_of("\r\n") == std::string_view::npos);
  }
  const bool has_length = !request.header("Content-Length").empty();
  const bool has_chunks = !request.header("Transfer-Encoding").empty();
  require(!(has_length && has_chunks));
  require(has_length || has_chunks || request.body().empty());
}

// Feeds `bytes`, `step` at a time, and returns the requests before the first refusal.
std::vector<std::string> requests_in(std::string_view bytes, std::size_t step) {
  web::Request request;
  RequestParser parser(request, kMaxHeaderBytes, kMaxBodyBytes);
  std::vector<std::string> requests;
  std::string buffer;
  for (; !bytes.empty(); bytes.remove_prefix(std::min(step, bytes.size()))) {
    buffer += bytes.substr(0, step);
    std::string_view input = buffer;
    for (parser.feed(input); parser.state() == RequestParser::State::kComplete;
         parser.feed(input)) {
      require_sound(request, parser);
      requests.push_back(request.method() + ' ' + request.target() + '\n' +
                         std::string(request.headers().lines()) + '\n' + request.body());
      parser.reset();
    }
    if (parser.state() == RequestParser::State::kRefused) {
      const int status = parser.refusal_status();
      require((status == 400 || status == 413 || status == 431) &&
              !parser.refusal_reason().empty());
      break;
    }
    require(input.size() < kMaxHeaderBytes);
    buffer = std::string(input);
  }
  return requests;
}

void check(std::string_view bytes) {
  const std::vector<std::string> whole = requests_in(bytes, bytes.size());
  for (const std::size_t step : {1, 7}) {
    const std::vector<std::string> cut = requests_in(bytes, step);
    // A long line among the chunks is refused only if it has to be kept, so one list may end early.
    const std::size_t shared = std::min(whole.size(), cut.size());
    require(std::equal(cut.begin(), cut.begin() + shared, whole.begin()));
    require(cut.size() == whole.size() || bytes.size() >= kMaxHeaderBytes);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string bytes(data, data + size);
  check(bytes);
  // Chance seldom gets this far by itself.
  check("POST / HTTP/1.1\r\nHost: x\r\n" + bytes);
  check("POST / HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n" + bytes);
  return 0;
}

}  // namespace fanout::test
