#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fanout/web/internal/page/fill.h"
#include "fanout/web/internal/page/open_elements.h"

namespace fanout::web::internal {

struct Block;
struct Part;

// A run of text in a block, and perhaps a block that follows it.
struct BlockSegment {
  std::string text{};
  const Part* writer = nullptr;  // Null once no more text can come.
  std::shared_ptr<Block> child{};
};

// Text that leaves by one rule. Every page has a root block, and one more for each part that
// cannot simply stream.
struct Block {
  enum class Kind : std::uint8_t {
    kRoot,   // Goes out from the front, as far as the first segment that is still open.
    kWhole,  // Goes out in its place, but only when complete: it may yet become its fallback.
    // If a deferred block inside can still fail it then, its place is marked for a fill.
    kDeferred,  // Leaves a placeholder if it is not complete when its place goes out.
  };
  enum class State : std::uint8_t {
    kWriting,
    kComplete,   // Its own text is all there. Deferred blocks inside it may still be writing.
    kFailed,     // Shows its fallback.
    kDiscarded,  // A block around it has failed.
  };
  enum class Delivery : std::uint8_t {
    kUnsent,
    kInline,   // Sent in its place, and so beyond recall.
    kMarked,   // Its place is marked in the browser, and a fill can replace what stands there.
    kFillDue,  // The same, and the next flush sends a fill.
  };

  Kind kind = Kind::kRoot;
  std::string placeholder{};
  std::optional<std::string> fallback{};

  std::weak_ptr<Block> parent{};    // Expires once the parent has been sent for good.
  std::weak_ptr<Block> boundary{};  // With no fallback: the nearest block around that has one.
  std::list<BlockSegment> segments{};
  std::size_t id = 0;
  std::size_t unfinished = 0;  // Its parts that have not ended, and its incomplete kWhole.
  std::size_t risks = 0;  // The blocks that are still writing, and have this as their boundary.
  std::size_t bytes = 0;  // Unsent text, with that of the complete blocks inside.
  std::size_t bytes_in_parent = 0;  // What this block has added to its parent's count.
  State state = State::kWriting;
  Delivery delivery = Delivery::kUnsent;
};

// Where one writer appends: the handler, a section or a deferred part. A plain section is only a
// segment of the block around it, so it costs little however deep it is nested. The document points
// to a Part from begin to end, so it may not move meanwhile.
struct Part {
  std::shared_ptr<Block> block{};
  std::list<BlockSegment>::iterator segment{};

  // Kept only in a deferred block, for Document::defer_the_rest.
  bool has_children = false;
  OpenElements open_elements{};
};

// The text of one page that has not been sent, and the order in which it may leave. Knows nothing
// of coroutines. Text is freed as it is taken, except that of parts that needed a fill.
class Document {
 public:
  // Writers that cannot be sent yet should pause once this much waits.
  static constexpr std::size_t kMaxWaitingBytes = std::size_t{1} << 20;

  Document();
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  Part& root() { return root_; }

  // Begin `part` at the present end of `parent`: as a plain section, or as a block of its own.
  static void begin_section(Part& parent, Part& part);
  void begin_block(Part& parent, Part& part, Block::Kind kind, std::string placeholder,
                   std::optional<std::string> fallback);

  // Calls `append(std::string&)` on the text of `part`, and returns how many bytes that added.
  template <class Append>
  static std::size_t write(Part& part, Append append) {
    std::string& text = part.segment->text;
    const std::size_t before = text.size();
    try {
      append(text);
    } catch (...) {
      text.resize(before);  // Leaves no half of a tag.
      throw;
    }
    part.block->bytes += text.size() - before;
    return text.size() - before;
  }

  // Nothing more may be written to `part`.
  void end(Part& part);

  // Ends what `part` has written so far, so that the deferred block around it can be shown, and
  // makes whatever it writes later a deferred block that follows. Returns false, and does nothing,
  // unless it has parts inside it and has closed all its elements: a fill must be whole elements.
  bool defer_the_rest(Part& part);

  // Replaces `block`, or else the nearest block around it that has one, by its fallback. False if
  // there is none that can still be replaced.
  [[nodiscard]] bool fail(std::shared_ptr<Block> block);

  // Whether kMaxWaitingBytes are unsent. Each segment counts too, which bounds empty parts.
  [[nodiscard]] bool is_full() const {
    constexpr std::size_t kSegmentBytes = 96;
    return root_.block->bytes + root_.block->segments.size() * kSegmentBytes >= kMaxWaitingBytes;
  }

  // Whether what `part` writes could be sent at once.
  [[nodiscard]] bool is_at_front(const Part& part) const {
    return root_.block->segments.front().writer == &part;
  }

  // How much has been sent in marked places, and so is kept for append_copies().
  [[nodiscard]] std::size_t filled_bytes() const { return filled_bytes_; }

  // Appends all that can be sent now. With no `fills`, a deferred block holds back what follows.
  void take(std::string& out, FillWriter* fills);

  // For the end of the page: each part that was sent as a fill, for browsers that ran no script.
  void append_copies(std::string& out) const;

 private:
  void release(const std::shared_ptr<Block>& block);
  void settle(const std::shared_ptr<Block>& block, Block::State state);
  void queue_fill(const std::shared_ptr<Block>& block);
  void take_from_front(std::string& out, FillWriter* fills);
  void place(const std::shared_ptr<Block>& block, std::string& out, FillWriter* fills,
             Carrier carrier);
  void write_content(const Block& block, std::string& out, FillWriter* fills, Carrier carrier);

  Part root_;
  std::vector<std::shared_ptr<Block>> fills_due_;  // In order of completion.
  std::vector<std::shared_ptr<Block>> marked_;     // In the page's own HTML, in document order.
  std::size_t last_id_ = 0;
  std::size_t filled_bytes_ = 0;
};

}  // namespace fanout::web::internal
