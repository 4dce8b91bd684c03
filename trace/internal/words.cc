#include "fanout/trace/internal/words.h"

#include <absl/debugging/symbolize.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <array>

#include "fanout/base/text.h"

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
  return printable(span.name.substr(span.name.rfind('.') + 1));
}

std::string where(const Trace::Wait& wait) {
  // The library's own functions say nothing, nor does a wrapper that a lambda was inlined into.
  const auto is_users = [](std::string_view name) {
    return name.find("fanout::internal::") == std::string_view::npos &&
           !name.starts_with("std::") && !name.starts_with("absl::");
  };
  if (wait.place.line() != 0) return "at " + short_place(wait.place);
  std::array<char, 512> name{};
  // The address is that of the instruction after a call.
  if (wait.code == nullptr ||
      !absl::Symbolize(static_cast<const char*>(wait.code) - 1, name.data(), name.size()) ||
      !is_users(name.data())) {
    return "";
  }
  return "in " + printable(absl::StrReplaceAll(name.data(), {{"(anonymous namespace)::", ""}}));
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
