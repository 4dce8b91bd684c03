#include "tests/client/http2/replies.h"

#include <map>
#include <string>

#include "fanout/client/internal/wire/content_encoding.h"
#include "tests/client/http2/frames.h"

namespace fanout::test {
namespace {

using enum absl::StatusCode;
using Replies = std::vector<ScriptedReply>;
using Departure = ScriptedReply::Departure;

std::string hi() { return data(1, message("hi")); }

std::string with_body(const std::string& body, const Fields& headers = {}) {
  return reply_headers(1, headers) + data(1, body) + reply_trailers(1);
}

std::string with_trailers(const Fields& trailers) {
  return reply_headers(1) + hi() + reply_trailers(1, trailers);
}

std::string with_type(const std::string& type) {
  return header_block(1, {{":status", "200"}, {"content-type", type}}) + hi() + reply_trailers(1);
}

std::string encoded(const std::string& encoding, const std::string& bytes) {
  return with_body(prefixed(bytes, 1), {{"grpc-encoding", encoding}});
}

Replies good_replies() {
  return {
      {"Plain", reply(1, "hi"), kOk},
      {"ContentSubtype", with_type("application/grpc+proto"), kOk},
      {"EmptyDataFrames", reply_headers(1) + data(1, "") + hi() + data(1, "") + reply_trailers(1),
       kOk},
      {"UnknownFrame", frame(0x42, 0, 1, "new") + reply(1, "hi"), kOk},
      {"ResetAfterTrailers", reply(1, "hi") + rst_stream(1, NGHTTP2_NO_ERROR), kOk},
      {"InformationalHeaders",
       header_block(1, {{":status", "100"}}) +
           header_block(1, {{":status", "103"}, {"link", "a"}}) + reply(1, "hi"),
       kOk, "", Departure{"takes 1xx headers for the reply's"}},
  };
}

Replies statuses() {
  const auto status = [](const std::string& code) {
    return with_trailers({{"grpc-status", code}});
  };
  return {
      {"TrailersOnly", trailers_only(1, {{"grpc-status", "5"}, {"grpc-message", "gone"}}),
       kNotFound, "gone"},
      {"TrailersOnlyThenEmptyData",
       reply_headers(1, {{"grpc-status", "5"}}) + data(1, "", kEndStream), kNotFound, "",
       Departure{"looks for a status in trailers alone", kUnknown}},
      {"FailureAfterMessage", status("10"), kAborted},
      {"LastKnownStatus", status("16"), kUnauthenticated},
      {"UnknownStatus", status("17"), kUnknown, "\"17\""},
      {"StatusInWords", status("OK"), kUnknown, "\"OK\""},
      {"EmptyStatus", status(""), kUnknown},
      {"NegativeStatus", status("-1"), kUnknown},
      {"StatusThatWrapsToZero", status("4294967296"), kUnknown},
      {"FailureThenSuccess", with_trailers({{"grpc-status", "5"}, {"grpc-status", "0"}}), kNotFound,
       "", Departure{"believes the last status", kOk}},
      {"TrailersWithoutStatus", with_trailers({{"a", "b"}}), kUnknown, "no grpc-status"},
      {"NoTrailers", reply_headers(1) + data(1, message("hi"), kEndStream), kUnknown,
       "no grpc-status"},
      {"SuccessClaimedBeforeMessage",
       reply_headers(1, {{"grpc-status", "0"}}) + data(1, message("hi"), kEndStream), kUnknown,
       "no grpc-status"},
      {"GrpcStatusOverHttpStatus",
       reply_trailers(
           1, {{":status", "503"}, {"content-type", "application/grpc"}, {"grpc-status", "5"}}),
       kNotFound},
  };
}

Replies http_errors() {
  Replies replies = {
      {"HtmlErrorPage",
       header_block(1, {{":status", "502"}, {"content-type", "text/html"}}) +
           data(1, "<html>Bad Gateway</html>", kEndStream),
       kUnavailable, "502 with an HTML page"},
      {"OtherContentType", with_type("application/json"), kUnknown, "application/json",
       Departure{"ignores content-type", kOk}},
      {"GrpcWeb", with_type("application/grpc-web"), kUnknown, "application/grpc-web",
       Departure{"ignores content-type", kOk}},
      {"NoContentType", header_block(1, {{":status", "200"}}) + hi() + reply_trailers(1), kUnknown,
       "no content-type", Departure{"ignores content-type", kOk}},
      {"NoHttpStatus",
       header_block(1, {{"content-type", "application/grpc"}}) + hi() + reply_trailers(1),
       kInternal, ":status", Departure{"needs no :status", kOk}},
      {"TrailersThatDoNotEnd", reply_headers(1) + hi() + header_block(1, {{"grpc-status", "0"}}),
       kInternal, "do not end", Departure{"drops the connection", kUnknown}},
      {"BadBase64", with_trailers({{"grpc-status", "0"}, {"a-bin", "!"}}), kInternal,
       "\"a-bin\" is not base64", Departure{"drops the connection", kUnknown}},
  };
  const std::map<int, absl::StatusCode> codes = {
      {200, kUnknown},          {302, kUnknown},       {400, kInternal},    {401, kUnauthenticated},
      {403, kPermissionDenied}, {404, kUnimplemented}, {429, kUnavailable}, {500, kUnknown},
      {502, kUnavailable},      {503, kUnavailable},   {504, kUnavailable}};
  for (const auto& [http, code] : codes) {
    const std::string number = std::to_string(http);
    replies.push_back(
        {"Http" + number, reply_trailers(1, {{":status", number}}), code, "HTTP status " + number});
  }
  return replies;
}

Replies resets() {
  const auto reset = [](std::uint32_t error) { return rst_stream(1, error); };
  const std::string begun = reply_headers(1);
  return {
      {"ResetAfterHeaders", begun + reset(NGHTTP2_NO_ERROR), kInternal, "NO_ERROR"},
      {"ResetDuringData", begun + data(1, message("hi").substr(0, 7)) + reset(NGHTTP2_NO_ERROR),
       kInternal},
      {"ResetAfterData", begun + hi() + reset(NGHTTP2_NO_ERROR), kInternal},
      {"RefusedAfterHeaders", begun + reset(NGHTTP2_REFUSED_STREAM), kUnavailable,
       "REFUSED_STREAM"},
      {"ResetCancel", reset(NGHTTP2_CANCEL), kCancelled, "CANCEL"},
      {"ResetEnhanceYourCalm", reset(NGHTTP2_ENHANCE_YOUR_CALM), kResourceExhausted},
      {"ResetInadequateSecurity", reset(NGHTTP2_INADEQUATE_SECURITY), kPermissionDenied},
      {"ResetProtocolError", reset(NGHTTP2_PROTOCOL_ERROR), kInternal, "PROTOCOL_ERROR"},
      {"ResetInternalError", reset(NGHTTP2_INTERNAL_ERROR), kInternal},
      {"ResetUnknownCode", reset(0xbeef), kInternal},
  };
}

Replies bad_messages() {
  return {
      {"NoMessage", reply_headers(1) + reply_trailers(1), kUnimplemented, "without a reply"},
      {"SuccessOfTrailersOnly", trailers_only(1, {{"grpc-status", "0"}}), kUnimplemented},
      {"TwoMessages", with_body(message("hi") + message("hi")), kUnimplemented, "several",
       Departure{"hangs until the deadline"}},
      {"CutPrefix", with_body(message("hi").substr(0, 3)), kInternal, "middle of a message",
       Departure{"takes it for no message", kUnimplemented}},
      {"CutMessage", with_body(message("hi").substr(0, 7)), kInternal, "middle of a message",
       Departure{"takes it for no message", kUnimplemented}},
      {"BytesAfterMessage", with_body(message("hi") + '\0'), kInternal, "middle of a message",
       Departure{"hangs until the deadline"}},
      {"UnparsableMessage", with_body(prefixed("\x0a\x7f")), kInternal,
       "google.protobuf.BytesValue"},
      {"UnknownFlag", with_body(prefixed(serialized("hi"), 2)), kInternal, "flag 2",
       Departure{"takes it for no message", kUnimplemented}},
  };
}

Replies compression() {
  using namespace std::string_literals;
  const std::string gzip = internal::compress(serialized("hi"), Compression::kGzip);
  return {
      // Written by Python's zlib.
      {"Gzip",
       encoded("gzip",
               "\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xe3\x62"
               "\xca\xc8\x04\x00\x45\xd3\x37\xd4\x04\x00\x00\x00"s),
       kOk},
      {"Deflate", encoded("deflate", "\x78\x9c\xe3\x62\xca\xc8\x04\x00\x01\x6b\x00\xde"s), kOk},
      {"PlainMessageUnderGzip", with_body(message("hi"), {{"grpc-encoding", "gzip"}}), kOk},
      {"CompressedWithoutEncoding", with_body(prefixed(gzip, 1)), kInternal, "grpc-encoding"},
      {"CompressedAsIdentity", encoded("identity", serialized("hi")), kInternal, "grpc-encoding",
       Departure{"takes it for uncompressed", kOk}},
      {"UnknownEncoding", encoded("snappy", serialized("hi")), kInternal, "grpc-encoding",
       Departure{"takes it for uncompressed", kOk}},
      {"CorruptGzip", encoded("gzip", serialized("hi")), kInternal, "corrupt",
       Departure{"gives the wrong code", kUnknown}},
      {"CutGzip", encoded("gzip", gzip.substr(0, gzip.size() - 1)), kInternal, "corrupt",
       Departure{"gives the wrong code", kUnknown}},
      {"BytesAfterGzip", encoded("gzip", gzip + "more"), kInternal, "corrupt",
       Departure{"gives the wrong code", kUnknown}},
  };
}

Replies over_limits() {
  const std::string big(20'000, 'x');
  const std::string bomb =
      internal::compress(serialized(std::string(5 << 20, 'x')), Compression::kGzip);
  return {
      {"HugeLength", reply_headers(1) + data(1, '\0' + big_endian(UINT32_MAX, 4)),
       kResourceExhausted, "4294967295 bytes exceeds max_receive_bytes (4194304)",
       Departure{"waits for all of a message before it checks the length"}},
      {"HugeOnceDecompressed", encoded("gzip", bomb), kResourceExhausted,
       "max_receive_bytes (4194304)"},
      {"HugeHeaders", with_body(message("hi"), {{"a", big}}), kResourceExhausted,
       "max_metadata_bytes (16384)", Departure{"drops the connection", kResourceExhausted}},
      {"HugeTrailers", with_trailers({{"grpc-status", "0"}, {"a", big}}), kResourceExhausted,
       "20077 bytes exceeds max_metadata_bytes (16384)",
       Departure{"drops the connection", kResourceExhausted}},
      {"HugeOnceSplitAtCommas", with_body(message("hi"), {{"a-bin", std::string(2000, ',')}}),
       kResourceExhausted, "max_metadata_bytes", Departure{"drops the connection", kUnknown}},
  };
}

}  // namespace

Replies scripted_replies() {
  Replies all;
  for (const Replies& group : {good_replies(), statuses(), http_errors(), resets(), bad_messages(),
                               compression(), over_limits()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

}  // namespace fanout::test
