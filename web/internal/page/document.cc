#include "fanout/web/internal/page/document.h"

#include <algorithm>
#include <utility>

#include "fanout/base/spares.h"

namespace fanout::web::internal {
namespace {

using Delivery = Block::Delivery;
using Kind = Block::Kind;
using State = Block::State;

// Whether nothing in `block` can change any more.
bool is_final(const Block& block) {
  if (block.state != State::kComplete) return block.state != State::kWriting;
  return std::ranges::all_of(block.segments, [](const BlockSegment& segment) {
    return !segment.child || is_final(*segment.child);
  });
}

bool is_lost(const Block& block) {
  return block.state == State::kFailed || block.state == State::kDiscarded;
}

void set_state(Block& block, State state) {
  if (std::exchange(block.state, state) != State::kWriting) return;
  if (const std::shared_ptr<Block> boundary = block.boundary.lock()) --boundary->risks;
}

void discard_children(Block& block) {
  for (const BlockSegment& segment : block.segments) {
    if (!segment.child) continue;
    set_state(*segment.child, State::kDiscarded);
    discard_children(*segment.child);
  }
}

void append_as_shown(const Block& block, std::string& out);

void append_segments_as_shown(const Block& block, std::string& out) {
  for (const BlockSegment& segment : block.segments) {
    out += segment.text;
    if (segment.child) append_as_shown(*segment.child, out);
  }
}

// Appends what is known of how `block` will end in the browser.
void append_as_shown(const Block& block, std::string& out) {
  if (block.state == State::kFailed) out += block.fallback.value_or("");
  if (block.state == State::kComplete) append_segments_as_shown(block, out);
}

// Whether a fill could put the fallback of `block` in place of its text. A fill replaces nodes, so
// both must be whole elements.
bool is_replaceable(const Block& block) {
  const auto is_fragment = [](std::string_view html) {
    OpenElements elements;
    elements.read(html);
    return elements.is_fragment();
  };
  std::string html;
  append_segments_as_shown(block, html);
  return is_fragment(html) && is_fragment(block.fallback.value_or(""));
}

// Moves the text of `parent` to a closed segment, so that a child can stand after it. The parent
// keeps its own segment, and the buffer that it has grown.
void close_text(Part& parent, std::shared_ptr<Block> child) {
  std::string& text = parent.segment->text;
  if (parent.block->kind == Kind::kDeferred) {
    parent.has_children = true;
    parent.open_elements.read(text);
  }
  if (text.empty() && !child) return;
  parent.block->segments.insert(parent.segment, {.text = text, .child = std::move(child)});
  text.clear();
}

// Gives `part` a new segment of `block`, just before `next`.
void open_segment(Part& part, std::shared_ptr<Block> block,
                  std::list<BlockSegment>::iterator next) {
  part.segment = block->segments.insert(next, {.writer = &part});
  ++block->unfinished;
  part.block = std::move(block);
}

}  // namespace

Document::Document() {
  const auto block = std::make_shared<Block>();
  open_segment(root_, block, block->segments.end());
}

void Document::begin_section(Part& parent, Part& part) {
  close_text(parent, nullptr);
  open_segment(part, parent.block, parent.segment);
}

void Document::begin_block(Part& parent, Part& part, Kind kind, std::string placeholder,
                           std::optional<std::string> fallback) {
  const auto block = std::make_shared<Block>(
      Block{.kind = kind,
            .placeholder = std::move(placeholder),
            .fallback = std::move(fallback),
            .parent = parent.block,
            .id = ++last_id_,
            .state = is_lost(*parent.block) ? State::kDiscarded : State::kWriting});
  if (!block->fallback && block->state == State::kWriting) {
    block->boundary = parent.block->fallback ? parent.block : parent.block->boundary;
    if (const std::shared_ptr<Block> boundary = block->boundary.lock()) ++boundary->risks;
  }
  close_text(parent, block);
  if (kind == Kind::kWhole) ++parent.block->unfinished;
  open_segment(part, block, block->segments.end());
}

void Document::end(Part& part) {
  part.segment->writer = nullptr;
  release(part.block);
}

bool Document::defer_the_rest(Part& part) {
  if (!part.has_children) return false;
  OpenElements open_elements = part.open_elements;
  open_elements.read(part.segment->text);
  if (!open_elements.empty()) return false;
  Part so_far = part;
  begin_block(so_far, part, Kind::kDeferred, "", std::nullopt);
  end(so_far);
  return true;
}

void Document::release(const std::shared_ptr<Block>& block) {
  if (--block->unfinished > 0 || block->state != State::kWriting) return;
  // It could not be taken back if it failed, so it waits until it cannot fail.
  if (block->kind == Kind::kWhole && block->risks > 0 && !is_replaceable(*block)) return;
  settle(block, State::kComplete);
}

// A block settles when it is complete, when it fails, or both: it can fail after it was shown,
// through a deferred block inside it.
void Document::settle(const std::shared_ptr<Block>& block, State state) {
  const bool was_writing = block->state == State::kWriting;
  set_state(*block, state);
  queue_fill(block);
  if (const std::shared_ptr<Block> parent = block->parent.lock(); parent && was_writing) {
    if (block->delivery == Delivery::kUnsent) {
      block->bytes_in_parent = block->bytes;
      parent->bytes += block->bytes;
    }
    if (block->kind == Kind::kWhole) release(parent);
  }
  const std::shared_ptr<Block> boundary = block->boundary.lock();
  if (boundary && boundary->state == State::kWriting && boundary->unfinished == 0 &&
      boundary->risks == 0) {
    settle(boundary, State::kComplete);
  }
}

void Document::queue_fill(const std::shared_ptr<Block>& block) {
  if (block->delivery != Delivery::kMarked) return;
  block->delivery = Delivery::kFillDue;
  fills_due_.push_back(block);
}

bool Document::fail(std::shared_ptr<Block> block) {
  for (; block; block = block->parent.lock()) {
    if (is_lost(*block)) return true;
    if (!block->fallback || block->delivery == Delivery::kInline) continue;
    discard_children(*block);
    settle(block, State::kFailed);
    return true;
  }
  return false;
}

void Document::take(std::string& out, FillWriter* fills) {
  take_from_front(out, fills);
  if (fills == nullptr || fills_due_.empty()) return;
  std::string html;
  const fanout::internal::spares::BufferLoan loan(html);
  // By index, since a fill may mark a block inside it that is due as well.
  for (std::size_t next = 0; next < fills_due_.size();) {
    const std::shared_ptr<Block> block = fills_due_[next++];
    if (block->state == State::kDiscarded) continue;
    block->delivery = Delivery::kMarked;
    html.clear();
    write_content(*block, html, fills, Carrier::kFill);
    fills->append_fill(out, block->id, html);
    filled_bytes_ += html.size() + sizeof(Block);
  }
  fills_due_.clear();
}

void Document::take_from_front(std::string& out, FillWriter* fills) {
  Block& root = *root_.block;
  // The handler's own segment is the last, and is never closed, so this loop ends there.
  for (;; root.segments.pop_front()) {
    BlockSegment& front = root.segments.front();
    root.bytes -= front.text.size();
    if (out.empty() && front.writer == &root_) {
      out.swap(front.text);  // Saves a copy of most pages. Both buffers are borrowed ones.
    } else {
      out += front.text;
      front.text.clear();
    }
    if (front.writer != nullptr) return;
    if (!front.child) continue;
    const Block& child = *front.child;
    const bool must_wait = fills == nullptr
                               ? !is_final(child)
                               : child.kind == Kind::kWhole && child.state == State::kWriting;
    if (must_wait) return;
    root.bytes -= child.bytes_in_parent;
    place(front.child, out, fills, Carrier::kPage);
  }
}

// Writes what stands in the place of `block` now, and marks the place if that may change.
void Document::place(const std::shared_ptr<Block>& block, std::string& out, FillWriter* fills,
                     Carrier carrier) {
  const bool is_whole = block->kind == Kind::kWhole;
  if (fills == nullptr || (is_whole ? block->risks == 0 : is_final(*block))) {
    block->delivery = Delivery::kInline;
    write_content(*block, out, fills, carrier);
    return;
  }
  block->delivery = Delivery::kMarked;
  if (carrier == Carrier::kPage) marked_.push_back(block);
  if (is_whole) {
    fills->open_place(out, block->id, carrier);
    write_content(*block, out, fills, carrier);
    fills->close_place(out, block->id, carrier);
    filled_bytes_ += block->bytes;
  } else {
    fills->append_placeholder(out, block->id, block->placeholder, carrier);
    if (block->state != State::kWriting) queue_fill(block);
  }
}

void Document::write_content(const Block& block, std::string& out, FillWriter* fills,
                             Carrier carrier) {
  if (block.state == State::kFailed) {
    out += block.fallback.value_or("");
    return;
  }
  for (const BlockSegment& segment : block.segments) {
    out += segment.text;
    if (segment.child) place(segment.child, out, fills, carrier);
  }
}

void Document::append_copies(std::string& out) const {
  std::string html;
  for (const std::shared_ptr<Block>& block : marked_) {
    if (block->kind == Kind::kWhole && block->state == State::kComplete) continue;  // In its place.
    html.clear();
    append_as_shown(*block, html);
    if (!html.empty()) append_copy(out, html);
  }
}

}  // namespace fanout::web::internal
