#include "fanout/client/internal/http/http_status.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <absl/time/time.h>

#include <algorithm>
#include <string>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/base/text.h"
#include "fanout/client/internal/http/reply_payload.h"

namespace fanout::internal {
namespace {

absl::StatusCode code_of(int http_status) {
  using enum absl::StatusCode;
  switch (http_status) {
    case 400:
    case 413:
    case 414:
    case 415:
    case 422:
      return kInvalidArgument;
    case 401:
      return kUnauthenticated;
    case 403:
      return kPermissionDenied;
    case 404:
    case 410:
      return kNotFound;
    case 405:
    case 501:
      return kUnimplemented;
    case 408:
    case 504:
      return kDeadlineExceeded;
    case 409:
      return kAborted;
    case 416:
      return kOutOfRange;
    case 429:
      return kResourceExhausted;
    case 500:
      return kInternal;
    case 502:
    case 503:
      return kUnavailable;
    default:
      return http_status < 500 ? kFailedPrecondition : kUnknown;
  }
}

std::optional<absl::Time> parse_date(std::optional<std::string_view> text) {
  absl::Time time;
  if (!text || !absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT", to_absl(*text), &time, nullptr)) {
    return std::nullopt;
  }
  return time;
}

// How long a 429 or a 503 asks to be left alone, if it does (RFC 9110, section 10.2.3).
std::optional<Duration> pause_asked_by(const HttpReply& reply) {
  const std::optional<std::string_view> text = reply.headers.get("retry-after");
  if (!text || text->empty() || (reply.status != 429 && reply.status != 503)) return std::nullopt;
  absl::Duration delay;
  if (std::ranges::all_of(*text, ascii::is_digit)) {
    int seconds = 0;
    delay = absl::SimpleAtoi(to_absl(*text), &seconds) ? absl::Seconds(seconds)
                                                       : absl::InfiniteDuration();
  } else if (const std::optional<absl::Time> when = parse_date(text)) {
    // Counted by the server's own clock, if it shows that.
    delay = *when - parse_date(reply.headers.get("date")).value_or(absl::Now());
  } else {
    return std::nullopt;
  }
  return absl::ToChronoNanoseconds(std::clamp(delay, absl::ZeroDuration(), absl::Hours(24 * 365)));
}

Blame blame_of(int http_status) {
  const bool is_unwell =
      http_status == 408 || http_status == 429 || (http_status >= 500 && http_status != 501);
  return is_unwell ? Blame::kReplica : Blame::kNobody;
}

}  // namespace

bool is_html(const HttpReply& reply) {
  const std::string_view body = ascii::trim(reply.body);
  return ascii::begins_with(reply.headers.get("content-type").value_or(""), "text/html") ||
         ascii::begins_with(body, "<html") || ascii::begins_with(body, "<!doctype html");
}

Outcome failure_of(const HttpReply& reply) {
  std::string message = absl::StrCat("HTTP status ", reply.status);
  if (reply.status / 100 == 3 && reply.headers.get("location")) {
    message += ", and redirects are not followed";
  } else if (is_html(reply)) {
    message += " with an HTML page, perhaps a proxy's error page";
  }
  Outcome outcome{.status = {code_of(reply.status), message},
                  .blame = blame_of(reply.status),
                  .retry_after = pause_asked_by(reply)};
  // With these a gateway has given up on the server behind it.
  outcome.may_run_on = reply.status == 502 || reply.status == 504;
  outcome.invites_retry = outcome.retry_after.has_value();
  attach_reply(outcome.status, reply);
  return outcome;
}

}  // namespace fanout::internal
