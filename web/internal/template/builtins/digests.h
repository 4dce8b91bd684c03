#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "fanout/web/value.h"

namespace fanout::web::internal::templates {

// What has been worked out about one large text, list or map. Each member is filled in when it is
// first needed.
struct Digest {
  Value subject;  // Kept alive, so that nothing else can take its address.

  // Of a text. marks[i] is the offset of character i * kCharactersPerMark.
  static constexpr std::size_t kCharactersPerMark = 32;
  std::vector<std::size_t> marks{};
  std::optional<std::size_t> characters{};

  // Of a list.
  std::optional<bool> has_proxies{};
  std::optional<Value> settled{};
  std::optional<Value> sum{};
  std::size_t elements_searched = 0;

  // Of a map.
  std::optional<Value> keys{};
  std::optional<Value> values{};
  std::optional<Value> items{};

  // Sorted: a map's entries, or each element of a list with its position.
  std::vector<std::pair<Value, Value>> index{};
};

// The digests of one render. Without them, `text[i]` or `id in list` would read all of its subject
// in each round of a loop.
class Digests {
 public:
  // Null if `subject` is so small that it is as quick to read again. Valid until the next call.
  Digest* of(const Value& subject);

  // What `work` gives, which runs once for a large subject.
  template <class Result, class Work>
  Result once(const Value& subject, std::optional<Result> Digest::* member, Work work) {
    if (const Digest* digest = of(subject); digest != nullptr && digest->*member) {
      return *(digest->*member);
    }
    Result result = work();
    if (Digest* digest = of(subject)) digest->*member = result;
    return result;
  }

 private:
  // An address, how what is there is read, and its size.
  using Identity = std::tuple<const void*, const void*, std::size_t>;

  std::map<Identity, Digest> digests_;
  std::size_t total_size_ = 0;
  std::size_t largest_size_ = 0;
};

}  // namespace fanout::web::internal::templates
