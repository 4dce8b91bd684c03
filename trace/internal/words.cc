#include "fanout/trace/internal/words.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "fanout/base/text.h"
#include "fanout/loop/internal/stack/symbols.h"

namespace fanout::internal {

std::string milliseconds(Duration duration) {
  const double count = std::chrono::duration<double, std::milli>(duration).count();
  return absl::StrFormat("%.*f ms", count < 1 ? 2 : 1, count);
}

std::string short_place(const std::source_location& place) {
  if (place.line() == 0) return "";
  const std::string text = to_string(place);
  return printable(text.substr(text.rfind('/') + 1));
}

std::string label(const Trace::Span& span) {
  using enum Trace::Span::Kind;
  if (span.kind == kTask) return "task";
  if (span.kind == kSection) return "section";
  if (span.kind == kDeferredPart) return "deferred part";
  if (span.kind == kProxy) return "proxy";
  if (span.kind == kRoot) return span.name.empty() ? "trace" : printable(span.name);
  // Only a gRPC method has a package to leave out. "GET /logo.png" has none.
  if (span.kind == kCache || span.name.find(' ') != std::string::npos) return printable(span.name);
  return printable(span.name.substr(span.name.rfind('.') + 1));
}

std::string where(const Trace::Wait& wait) {
  if (wait.place.line() != 0) return "at " + short_place(wait.place);
  const std::string function = calling_function(wait.code);
  return function.empty() || is_plumbing(function) ? "" : "in " + function;
}

std::string describe(const Trace::Attempt& attempt) {
  return absl::StrCat(absl::StatusCodeToString(attempt.status), " from ", printable(attempt.peer),
                      " in ", milliseconds(attempt.end - attempt.start), ", ",
                      attempt.request_bytes, " B out, ", attempt.reply_bytes, " B back");
}

std::string outcome(const Trace& trace) {
  const absl::StatusCode code = trace.root().status;
  if (trace.http_status == 0) return absl::StatusCodeToString(code);
  if (code == absl::StatusCode::kOk) return absl::StrCat(trace.http_status);
  return absl::StrCat(trace.http_status, " (", absl::StatusCodeToString(code), ")");
}

}  // namespace fanout::internal
