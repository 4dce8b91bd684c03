// The input is read as the body of an RPC in each protocol, whole and in pieces, and as each header
// that is parsed. The pieces give the same messages, and anything wrong is a 4xx.

#include <google/protobuf/wrappers.pb.h>

#include <string>
#include <vector>

#include "fanout/net/grpc/wire_text.h"
#include "fanout/web/http_error.h"
#include "fanout/web/internal/rpc/ending.h"
#include "fanout/web/internal/rpc/message_reader.h"
#include "tests/fuzz/property.h"

namespace fanout::test {
namespace {

class PiecewiseBody final : public web::Sink {
 public:
  PiecewiseBody(std::string_view bytes, std::size_t step) : rest_(bytes), step_(step) {}

 private:
  bool read_body(std::string& out) override {
    const std::string_view piece = rest_.substr(0, step_);
    rest_.remove_prefix(piece.size());
    out += piece;
    return !piece.empty();
  }
  void start(int /*status*/, const web::Headers& /*headers*/,
             std::optional<std::size_t> /*length*/) override {}
  void write(std::string_view /*bytes*/, bool /*last*/) override {}
  void abort() override {}
  void drain() override {}

  std::string_view rest_;
  std::size_t step_;
};

// Nothing if the body is refused. With a `step` of 0 it is there from the start.
std::optional<std::vector<std::string>> messages_of(const std::string& type,
                                                    const std::string& body, std::size_t step) {
  web::Request request("POST", "/");
  request.add_header("Content-Type", "application/" + type);
  request.add_header("grpc-encoding", "gzip");
  if (step == 0) request.append_body(body);
  PiecewiseBody sink(body, step);
  web::internal::MessageReader reader(request, sink, *web::internal::dialect_of(request), 100);
  std::vector<std::string> messages;
  try {
    for (google::protobuf::BytesValue message; reader.read(message);) {
      messages.push_back(message.value());
      if (reader.at_end()) break;
    }
  } catch (const web::HttpError& error) {
    require(error.status() < 500);
    return std::nullopt;
  }
  return messages;
}

void read_headers(std::string value) {
  std::erase_if(value, [](unsigned char c) { return c < ' ' || c == 0x7F; });
  for (const char* name : {"grpc-timeout", "connect-timeout-ms", "content-type"}) {
    web::Request request("POST", "/");
    request.add_header(name, value);
    require(web::internal::timeout_of(request).timeout.value_or(Duration()) >= Duration());
    web::internal::dialect_of(request);
  }
}

void send_as_status(const std::string& text) {
  const absl::Status status = absl::InternalError(text);
  const web::Headers trailers = web::internal::grpc_trailers(status, {});
  require(internal::parse_status(trailers.get("grpc-status"), trailers.get("grpc-message")) ==
          status);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input(data, data + size);
  for (const std::string type : {"grpc", "grpc-web-text", "connect+json"}) {
    const auto whole = messages_of(type, input, 0);
    require(messages_of(type, input, 1) == whole && messages_of(type, input, 7) == whole);
  }
  messages_of("proto", input, 0);
  read_headers(input);
  send_as_status(input);
  return 0;
}

}  // namespace fanout::test
