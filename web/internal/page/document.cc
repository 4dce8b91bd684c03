#include "fanout/web/internal/page/document.h"

#include <algorithm>
#include <utility>

#include "fanout/base/spares.h"
#include "fanout/web/internal/page/fill.h"

namespace fanout::web::internal {
namespace {

using Delivery = Part::Delivery;
using Kind = Part::Kind;
using Progress = Part::Progress;

// Room for a small part, so that it need not grow step by step.
constexpr std::size_t kFirstTextBytes = 240;
constexpr std::size_t kFirstPieces = 8;

// Whether `part`, and all that goes out with it, has come at least as far as `least`.
bool has_reached(const Part& part, Progress least) {
  if (part.progress == Progress::kFailed) return true;
  return part.progress >= least && std::ranges::all_of(part.pieces, [&](const Part::Piece& piece) {
           return piece.child->kind == Kind::kDeferred || has_reached(*piece.child, least);
         });
}

bool can_show(const Part& part) { return has_reached(part, Progress::kJoining); }
bool is_final(const Part& part) { return has_reached(part, Progress::kDone); }

bool is_inside_failure(const Part& part) {
  return part.parent != nullptr &&
         (part.parent->progress == Progress::kFailed || is_inside_failure(*part.parent));
}

void write_child(Part& part, std::string& out);

// Leaves the text in place: a deferred part around it may have to be sent again.
void write_content(Part& part, std::string& out) {
  part.is_stale = false;
  if (part.progress == Progress::kFailed) {
    out += part.fallback.value_or("");
    return;
  }
  for (const auto& [text, child] : part.pieces) {
    out += text;
    write_child(*child, out);
  }
  out += part.text;
}

void write_child(Part& part, std::string& out) {
  if (part.kind != Kind::kDeferred || is_final(part)) {
    part.delivery = Delivery::kInline;
    return write_content(part, out);
  }
  part.delivery = Delivery::kMarked;
  out += opening_marker(part.id);
  if (can_show(part)) {
    write_content(part, out);
  } else {
    out += part.placeholder;
    part.is_stale = true;
  }
  out += closing_marker(part.id);
}

// Moves out as much of `part` as may go. True if that was the last of it.
bool stream(Part& part, std::string& out) {
  for (; part.pieces_sent < part.pieces.size(); ++part.pieces_sent) {
    auto& [text, child] = part.pieces[part.pieces_sent];
    out += std::exchange(text, {});
    if (child->kind == Kind::kStreamed) {
      if (!stream(*child, out)) return false;
    } else {
      if (child->kind == Kind::kWhole && !is_final(*child)) return false;
      write_child(*child, out);
    }
  }
  if (out.empty()) {
    out.swap(part.text);
  } else {
    out += part.text;
    part.text.clear();
  }
  return part.progress == Progress::kDone;
}

}  // namespace

Part& Document::add(Part& parent, Kind kind, std::string_view placeholder,
                    std::optional<std::string_view> fallback) {
  Part& part = parts_.emplace_front(Part{.parent = &parent,
                                         .kind = kind,
                                         .placeholder = placeholder,
                                         .fallback = fallback,
                                         .id = ++last_id_});
  part.text.reserve(kFirstTextBytes);
  parent.pieces.reserve(kFirstPieces);
  parent.pieces.push_back({edit(parent), &part});
  parent.text.clear();
  return part;
}

std::string& Document::edit(Part& part) {
  // It was not only joining after all, and what has been shown of it must be sent again.
  for (Part* shown = &part; shown != nullptr && shown->progress == Progress::kJoining;
       shown = shown->kind == Kind::kDeferred ? nullptr : shown->parent) {
    shown->progress = Progress::kWriting;
    shown->is_stale = true;
  }
  return part.text;
}

void Document::advance(Part& part, Progress progress) {
  if (part.progress == Progress::kFailed || part.progress == progress) return;
  part.progress = progress;
  note_change(part);
}

bool Document::fail(Part& part) {
  if (part.progress == Progress::kFailed || is_inside_failure(part)) return true;
  for (Part* boundary = &part; boundary != nullptr; boundary = boundary->parent) {
    if (!boundary->fallback || boundary->delivery == Delivery::kInline) continue;
    boundary->is_stale = true;
    advance(*boundary, Progress::kFailed);
    return true;
  }
  return false;
}

void Document::note_change(Part& part) {
  Part* deferred = &part;
  while (deferred != nullptr && deferred->kind != Kind::kDeferred) deferred = deferred->parent;
  if (deferred == nullptr) return;
  changed_.reserve(kFirstPieces);
  changed_.push_back(deferred);
}

void Document::take(std::string& out, std::string_view nonce) {
  stream(root_, out);
  if (changed_.empty()) return;
  std::string html;
  const fanout::internal::spares::BufferLoan loan(html);
  for (Part* part : changed_) {
    if (part->delivery != Delivery::kMarked || !part->is_stale || !can_show(*part) ||
        is_inside_failure(*part)) {
      continue;
    }
    html.clear();
    write_content(*part, html);
    if (!std::exchange(script_sent_, true)) append_fill_function(out, nonce);
    append_fill(out, nonce, part->id, html);
  }
  changed_.clear();
}

}  // namespace fanout::web::internal
