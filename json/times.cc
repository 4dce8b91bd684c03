#include "fanout/json/times.h"

#include <absl/time/civil_time.h>

#include <string_view>

#include "fanout/base/ascii.h"

namespace fanout::internal {
namespace {

// Takes a string apart from its front, and fails with `expected` if it has another form.
class TimeScanner {
 public:
  TimeScanner(JsonReader& reader, std::string_view expected)
      : reader_(reader), expected_(expected) {
    require(reader.peek() == JsonReader::Kind::kString);
    rest_ = reader.read_string();
  }

  bool at_end() const { return rest_.empty(); }
  bool at_digit() const { return !at_end() && ascii::is_digit(rest_.front()); }

  void require(bool holds) const {
    if (!holds) reader_.fail(expected_);
  }

  bool take(std::string_view any_of) {
    if (at_end() || any_of.find(rest_.front()) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool take_word(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  // Java writes the zone's name after its offset, as in "[Europe/Paris]" (RFC 9557).
  void skip_bracketed_end() {
    if (rest_.starts_with('[') && rest_.ends_with(']')) rest_ = {};
  }

  int digits(int count) {
    int number = 0;
    for (int i = 0; i < count; ++i) {
      require(at_digit());
      number = (number * 10) + (rest_.front() - '0');
      rest_.remove_prefix(1);
    }
    return number;
  }

  int two_digits_after(std::string_view separators) {
    require(take(separators));
    return digits(2);
  }

  // Zero if none of `points` follows.
  std::int32_t fraction_in_nanos(std::string_view points) {
    if (!take(points)) return 0;
    require(at_digit());
    std::int32_t nanos = 0;
    for (std::int32_t unit = 100'000'000; at_digit(); unit /= 10) nanos += unit * digits(1);
    return nanos;
  }

 private:
  const JsonReader& reader_;
  const std::string_view expected_;
  std::string_view rest_;
};

// In seconds east of UTC.
int read_zone(TimeScanner& text) {
  text.take(" ");
  if (text.take("Zz") || text.take_word("UTC")) return 0;
  const int sign = text.take("-") ? -1 : 1;
  text.require(sign < 0 || text.take("+"));
  const int hours = text.digits(2);
  const int minutes = text.take(":") || text.at_digit() ? text.digits(2) : 0;
  text.require(hours <= 23 && minutes <= 59);
  return sign * ((hours * 60) + minutes) * 60;
}

}  // namespace

SecondsAndNanos read_timestamp(JsonReader& reader) {
  TimeScanner text(reader, R"(expected a time such as "2030-01-31T12:00:00Z")");
  const int year = text.digits(4);
  const int month = text.two_digits_after("-");
  const int day = text.two_digits_after("-");
  if (text.at_end()) reader.fail("the date has no time of day and no zone");
  const int hour = text.two_digits_after("Tt ");
  const int minute = text.two_digits_after(":");
  const bool has_seconds = text.take(":");
  const int second = has_seconds ? text.digits(2) : 0;
  const std::int32_t nanos = has_seconds ? text.fraction_in_nanos(".,") : 0;
  if (text.at_end()) reader.fail("the time has no zone, such as Z or +01:00");
  const int zone = read_zone(text);
  text.skip_bracketed_end();
  text.require(text.at_end());

  // Abseil carries what is out of range into the next unit, so 30 February comes back as March.
  const absl::CivilSecond local(year, month, day, hour, minute);
  const std::int64_t seconds = local - absl::CivilSecond(1970) + second - zone;
  const bool is_leap_second = second == 60 && seconds % 86'400 == 0;
  if (local.month() != month || local.day() != day || local.hour() != hour ||
      local.minute() != minute || (second > 59 && !is_leap_second)) {
    reader.fail("there is no such date or time of day");
  }
  if (seconds < kFirstTimestamp || seconds > kLastTimestamp) {
    reader.fail("the time is outside the years 1 to 9999 of UTC");
  }
  return {seconds, nanos};
}

SecondsAndNanos read_duration(JsonReader& reader) {
  TimeScanner text(reader, R"(expected a google.protobuf.Duration such as "1.5s")");
  const int sign = text.take("-") ? -1 : 1;
  std::int64_t seconds = text.digits(1);
  while (text.at_digit()) {
    seconds = (seconds * 10) + text.digits(1);
    if (seconds > kLongestDuration) reader.fail("the duration is over 10,000 years");
  }
  const std::int32_t nanos = text.fraction_in_nanos(".");
  text.require(text.take("s") && text.at_end());
  return {sign * seconds, sign * nanos};
}

}  // namespace fanout::internal
