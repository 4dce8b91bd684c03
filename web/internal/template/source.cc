#include "fanout/web/internal/template/source.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/base/utf8.h"
#include "fanout/web/internal/html/escape.h"
#include "fanout/web/internal/template/unicode.h"
#include "fanout/web/template_error.h"

namespace fanout::web::internal::templates {
namespace {

// The number of characters to add, drop, change or swap with a neighbour.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t change = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

SourceFile::SourceFile(std::string file_name, std::string_view bytes) : name(std::move(file_name)) {
  if (bytes.size() > kMaxFileBytes)
    throw TemplateError(name + ": a template may have at most 4 MiB");
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  text = absl::StrReplaceAll(fanout::internal::to_absl(bytes), {{"\r\n", "\n"}, {"\r", "\n"}});
  if (text.ends_with('\n')) text.pop_back();
  line_starts.push_back(0);
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\n') line_starts.push_back(at + 1);
  }
  // UTF-16 of plain letters is valid UTF-8, but full of zeros.
  const std::size_t bad = std::min(fanout::internal::find_invalid_utf8(text), text.find('\0'));
  if (bad != std::string::npos)
    Position{this, bad}.fail("this is not UTF-8: save the file as UTF-8");
}

std::size_t Position::line() const {
  return std::ranges::upper_bound(source->line_starts, offset) - source->line_starts.begin();
}

std::string Position::file_and_line() const { return absl::StrCat(source->name, ":", line()); }

// Only the compiler can make a source_location. g++ and clang both make it a pointer to a record
// like this one, whose layout is part of their ABI.
std::source_location Position::place() const {
  struct Record {
    const char* file;
    const char* function;
    unsigned line;
    unsigned column;
  };
  // Never freed, since a trace may outlive the templates. A reload finds the same entries.
  static auto& records = *new std::map<std::pair<std::string, std::size_t>, Record>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = records.try_emplace({source->name, line()});
  if (is_new) entry->second = {entry->first.first.c_str(), "", static_cast<unsigned>(line()), 0};
  return std::bit_cast<std::source_location>(&entry->second);
}

void Position::fail(std::string_view message) const {
  constexpr std::size_t kShownBytes = 80;  // On each side, for a file that is one long line.
  const std::string_view text = source->text;
  const std::size_t start = source->line_starts[line() - 1];
  const auto column =
      1 + std::ranges::count_if(text.substr(start, offset - start), begins_character);

  const std::size_t first = offset - std::min(offset - start, kShownBytes);
  const std::size_t last = std::min({text.find('\n', offset), text.size(), offset + kShownBytes});
  std::string shown;
  append_utf8(shown, text.substr(first, last - first));
  std::string marker;
  for (const char c : text.substr(first, offset - first)) {
    if (begins_character(c)) marker += c == '\t' ? '\t' : ' ';
  }
  throw TemplateError(absl::StrCat(file_and_line(), ":", column, ": ", std::string(message), "\n  ",
                                   shown, "\n  ", marker, "^"));
}

std::string in_quotes(std::string_view name) {
  return '"' + fanout::internal::printable(name) + '"';
}

std::string suggestion(std::string_view wrong, const std::vector<std::string>& known) {
  constexpr std::size_t kLongestName = 100;
  if (wrong.size() > kLongestName) return "";
  std::string best;
  std::size_t least = (wrong.size() / 3) + 2;
  for (const std::string& name : known) {
    const std::size_t distance = edit_distance(wrong, name);
    if (distance >= least || distance >= wrong.size()) continue;
    least = distance;
    best = "; did you mean " + in_quotes(name) + '?';
  }
  return best;
}

}  // namespace fanout::web::internal::templates
