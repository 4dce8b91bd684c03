#include "proto/names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

namespace fanout::proto {
namespace {

using absl::ascii_isdigit;
using absl::ascii_islower;
using absl::ascii_isupper;

constexpr const char* kKeywords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t"
    " char8_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue contract_assert decltype default delete do double dynamic_cast else enum"
    " explicit export extern false float for friend goto if inline int long mutable namespace new"
    " noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires return short signed sizeof static static_assert static_cast struct"
    " switch template this thread_local throw true try typedef typeid typename typeof union"
    " unsigned using virtual void volatile wchar_t while xor xor_eq ";

constexpr const char* kMacros =
    " alloca assert assert_perror basename d_fileno errno h_addr h_errno howmany htonl htons i386"
    " linux major makedev math_errhandling minor ntohl ntohs offsetof roundup s6_addr sa_handler"
    " sa_sigaction sched_priority setjmp si_addr si_pid si_status si_uid si_value sigmask sigsetjmp"
    " st_atime st_ctime st_mtime stderr stdin stdout timeradd timerclear timersub unix va_arg"
    " va_copy va_end va_start ";

bool listed(const char* list, absl::string_view word) {
  return absl::StrContains(list, absl::StrCat(" ", word, " "));
}

bool starts_word(const std::string& name, std::size_t i) {
  const auto at = [&](std::size_t j) { return j < name.size() ? name[j] : '\0'; };
  if (i == 0 || !ascii_isupper(name[i]) || name[i - 1] == '_') return false;
  if (!ascii_isupper(name[i - 1])) return true;
  // The last of several capitals starts a word ("HTTPGet"), except in such as "URLs" and "IPv6".
  const bool plural = at(i + 1) == 's' && !ascii_islower(at(i + 2));
  const bool version = at(i + 1) == 'v' && ascii_isdigit(at(i + 2));
  return ascii_islower(at(i + 1)) && !plural && !version;
}

std::string snake_case(const std::string& name) {
  std::string result;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (starts_word(name, i)) result += '_';
    result += absl::ascii_tolower(name[i]);
  }
  return result;
}

}  // namespace

std::string snake_case_identifier(const std::string& name) {
  const std::string word = snake_case(name);
  return listed(kKeywords, word) || listed(kMacros, word) ? word + "_" : word;
}

std::string service_namespace(const std::string& package, const std::string& service) {
  std::string result;
  for (const auto part : absl::StrSplit(package, '.', absl::SkipEmpty())) {
    absl::StrAppend(&result, part, listed(kKeywords, part) ? "_::" : "::");
  }
  return absl::StrCat(result, snake_case(service), "_rpc");
}

}  // namespace fanout::proto
