#include "fanout/web/internal/rpc/message_reader.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/message.h>

#include <algorithm>
#include <atomic>

#include "fanout/base/ascii.h"
#include "fanout/base/text.h"
#include "fanout/json/parse.h"
#include "fanout/net/grpc/deframer.h"
#include "fanout/web/http_error.h"

namespace fanout::web::internal {
namespace {

using fanout::internal::kPrefixBytes;
using fanout::internal::to_absl;

// Counts the start of a message while its reader waits for the rest. The server's own limit on
// buffers does not see bytes that a handler has taken.
class UnfinishedBytes {
 public:
  explicit UnfinishedBytes(std::size_t bytes) : bytes_(bytes > kUncounted ? bytes : 0) {
    if (bytes_ == 0) return;
    if (in_all >= kMostInAll) throw HttpError(503, "Unfinished messages of streams hold 128 MiB.");
    in_all += bytes_;
  }
  UnfinishedBytes(const UnfinishedBytes&) = delete;
  UnfinishedBytes& operator=(const UnfinishedBytes&) = delete;
  ~UnfinishedBytes() {
    if (bytes_ > 0) in_all -= bytes_;
  }

 private:
  static constexpr std::size_t kUncounted = std::size_t{16} << 10;
  static constexpr std::size_t kMostInAll = std::size_t{128} << 20;
  static inline constinit std::atomic<std::size_t> in_all = 0;

  const std::size_t bytes_;
};

bool is_identity(std::string_view encoding) { return encoding.empty() || encoding == "identity"; }

// The message of a Connect GET.
std::string message_in_query(const Request& request) {
  std::string message = request.query("message");
  if (request.query("base64") != "1") return message;
  std::string bytes;
  if (!absl::WebSafeBase64Unescape(message, &bytes)) {
    throw HttpError(400, "The query's message is not URL-safe base64.");
  }
  return bytes;
}

}  // namespace

MessageReader::MessageReader(const Request& request, Sink& sink, const Dialect& dialect,
                             std::size_t max_bytes)
    : request_(request),
      sink_(sink),
      dialect_(dialect),
      max_bytes_(std::min(max_bytes, fanout::internal::kLargestMessage)) {
  if (dialect.wire == RpcWire::kGrpcWebText) {
    text_ = request.body();
  } else {
    unread_ = request.body();
  }
}

bool MessageReader::read(google::protobuf::MessageLite& message) {
  inflated_.reset();
  if (dialect_.wire == RpcWire::kConnectUnary) {
    parse(only_message(), message);
    return true;
  }
  const std::optional<std::string_view> bytes = next_with_prefix();
  if (bytes) parse(*bytes, message);
  return bytes.has_value();
}

bool MessageReader::at_end() { return dialect_.wire == RpcWire::kConnectUnary || !fill(1); }

// Nothing is taken until the message is whole, so a read that throws can be made again.
std::optional<std::string_view> MessageReader::next_with_prefix() {
  if (at_end()) return std::nullopt;
  const auto require = [&](std::size_t size) {
    if (!fill(size)) throw HttpError(400, "The request ends in the middle of a message.");
  };
  require(kPrefixBytes);
  fanout::internal::Prefix prefix{};
  std::copy_n(unread_.begin(), kPrefixBytes, prefix.begin());
  if (prefix[0] > 1) {
    throw HttpError(400, absl::StrCat("A message has the unknown flag ", prefix[0],
                                      ": each must start with a prefix of five bytes."));
  }
  const std::size_t size = fanout::internal::size_in_prefix(prefix);
  check_size(size);
  require(kPrefixBytes + size);
  const std::string_view bytes = unread_.substr(kPrefixBytes, size);
  unread_.remove_prefix(kPrefixBytes + size);
  was_compressed_ = prefix[0] == 1;
  return was_compressed_ ? decompress(bytes, request_.header(dialect_.encoding_header())) : bytes;
}

std::string_view MessageReader::only_message() {
  const bool is_post = request_.method() == "POST";
  if (!is_post) unread_ = buffer_ = message_in_query(request_);
  check_size(unread_.size());
  const std::string encoding = is_post ? std::string(request_.header(dialect_.encoding_header()))
                                       : request_.query("compression");
  was_compressed_ = !is_identity(encoding);
  return was_compressed_ ? decompress(unread_, encoding) : unread_;
}

std::string_view MessageReader::decompress(std::string_view bytes, std::string_view encoding) {
  if (is_identity(encoding)) {
    throw HttpError(400, absl::StrCat("A message is compressed, but the request has no ",
                                      to_absl(dialect_.encoding_header()), "."));
  }
  if (encoding != "gzip" && encoding != "deflate") throw UnsupportedCoding();
  return bytes.empty() ? bytes : std::string_view(inflated_.emplace(bytes, max_bytes_).bytes());
}

void MessageReader::check_size(std::size_t size) const {
  if (size <= max_bytes_) return;
  const absl::Status status =
      fanout::internal::too_large("A message of", size, "max_body_bytes", max_bytes_);
  throw HttpError(413, absl::StrCat(status.message(), "."));
}

void MessageReader::parse(std::string_view bytes, google::protobuf::MessageLite& message) const {
  const auto invalid = [&](std::string_view cause) {
    return HttpError(400, absl::StrCat("The request is not a valid ", message.GetTypeName(), ": ",
                                       to_absl(cause)));
  };
  if (dialect_.is_json) {
    auto* const described = dynamic_cast<google::protobuf::Message*>(&message);
    if (described == nullptr) throw HttpError(415, "This method's messages cannot be JSON.");
    // As in binary, a newer caller may send fields that this server does not know.
    const absl::Status status = fanout::internal::parse_json(
        bytes.empty() ? "{}" : bytes, *described, {.ignore_unknown_fields = true});
    if (absl::IsResourceExhausted(status)) throw HttpError(413, std::string(status.message()));
    if (!status.ok()) throw invalid(fanout::internal::to_std(status.message()));
  } else if (!message.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw invalid("its bytes are malformed, or a string is not UTF-8");
  }
  if (!message.IsInitialized()) throw invalid("it lacks " + message.InitializationErrorString());
}

bool MessageReader::receive(std::size_t size) {
  if (body_has_ended_) return false;
  // A new string, so that a stream does not keep the memory of one large message.
  unread_ = buffer_ = std::string(unread_);
  const bool is_text = dialect_.wire == RpcWire::kGrpcWebText;
  if (is_text) decode_text();
  while (unread_.size() < size && !body_has_ended_) {
    const UnfinishedBytes counted(buffer_.size());
    body_has_ended_ = !sink_.read_body(is_text ? text_ : buffer_);
    unread_ = buffer_;
    if (is_text) decode_text();
  }
  return unread_.size() >= size;
}

// A sender may pad whenever it flushes, so the text is any number of base64 strings in a row.
void MessageReader::decode_text() {
  constexpr std::size_t kGroup = 4;
  std::erase_if(text_, ascii::is_space);
  const std::size_t usable = body_has_ended_ ? text_.size() : text_.size() / kGroup * kGroup;
  std::string decoded;
  for (std::string_view rest = std::string_view(text_).substr(0, usable); !rest.empty();) {
    // Abseil takes a dot for padding too.
    const std::size_t padding = std::min(rest.find_first_of("=."), rest.size());
    const std::string_view piece = rest.substr(0, (padding / kGroup + 1) * kGroup);
    std::string bytes;
    if (!absl::Base64Unescape(to_absl(piece), &bytes)) {
      throw HttpError(400, "The request's body is not base64.");
    }
    decoded += bytes;
    rest.remove_prefix(piece.size());
  }
  unread_ = buffer_ += decoded;
  text_ = text_.substr(usable);
}

}  // namespace fanout::web::internal
