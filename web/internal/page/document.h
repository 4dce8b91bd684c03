#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fanout::web::internal {

// A stretch of a page that one coroutine writes: the root, a section or a deferred part.
struct Part {
  enum class Kind : std::uint8_t {
    kStreamed,  // Goes out as it is written, once all before it has.
    kWhole,     // Goes out in its place, but only when complete: it may yet become its fallback.
    kDeferred,  // Leaves a placeholder if it is not complete when its place goes out.
  };
  enum class Progress : std::uint8_t {
    kWriting,
    kJoining,  // Has only to wait for the deferred parts inside it, and may be shown meanwhile.
    kDone,
    kFailed,  // Its text is its fallback.
  };
  enum class Delivery : std::uint8_t { kUnsent, kMarked, kInline };

  struct Piece {
    std::string text;
    Part* child;  // Follows the text.
  };

  Part* parent = nullptr;
  Kind kind = Kind::kStreamed;
  std::string_view placeholder{};
  std::optional<std::string_view> fallback{};
  std::size_t id = 0;
  const void* writer = nullptr;  // The task that writes it, while there is one.

  std::vector<Piece> pieces{};
  std::string text{};  // Follows the pieces.
  std::size_t pieces_sent = 0;
  Progress progress = Progress::kWriting;
  Delivery delivery = Delivery::kUnsent;
  bool is_stale = false;  // What stands between its markers in the browser is out of date.
};

// The parts of one page, and the order in which their bytes may leave. Knows nothing of coroutines.
class Document {
 public:
  Part& root() { return root_; }

  // Adds a part at the present end of `parent`. It lives as long as the document.
  Part& add(Part& parent, Part::Kind kind, std::string_view placeholder,
            std::optional<std::string_view> fallback);

  // Where the writer of `part` appends.
  static std::string& edit(Part& part);

  // Does nothing to a part that has failed.
  void advance(Part& part, Part::Progress progress);

  // Replaces `part`, or else the nearest part around it that has one, by its fallback. False if
  // there is none that can still be replaced.
  [[nodiscard]] bool fail(Part& part);

  // Appends all that can be sent now and has not been. Scripts carry `nonce` unless it is empty.
  void take(std::string& out, std::string_view nonce);

 private:
  void note_change(Part& part);

  Part root_;
  std::forward_list<Part> parts_;
  std::vector<Part*> changed_;  // Deferred parts that may need a fill, in order of completion.
  std::size_t last_id_ = 0;
  bool script_sent_ = false;
};

}  // namespace fanout::web::internal
