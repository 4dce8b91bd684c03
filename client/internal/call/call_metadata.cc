#include "fanout/client/internal/call/call_metadata.h"

#include <algorithm>
#include <utility>

#include "fanout/base/ascii.h"

namespace fanout::internal {

MetadataMerger::Shared MetadataMerger::select(const Shared& of_scope,
                                              std::span<const std::string> keys) {
  if (!of_scope) return nullptr;
  if (of_scope == selected_from_) return selected_;
  Metadata selected;
  for (const auto& [key, value] : *of_scope) {
    const auto names_it = [&name = key](const std::string& listed) {
      return ascii::equal_ignoring_case(listed, name);
    };
    if (std::ranges::any_of(keys, names_it)) selected.add(key, value);
  }
  selected_from_ = of_scope;
  selected_ = selected.empty() ? nullptr : std::make_shared<const Metadata>(std::move(selected));
  return selected_;
}

MetadataMerger::Shared MetadataMerger::merge(const Metadata& of_service, const Shared& of_scope,
                                             const Metadata* of_call,
                                             absl::FunctionRef<void(Metadata&)> edit) {
  // Taken out, since `edit` may make a call of its own. Assigning to it reuses its strings.
  Metadata draft = std::move(draft_);
  if (of_scope && of_service.empty()) {
    draft = *of_scope;
  } else {
    draft = of_service;
    if (of_scope) draft.override_with(*of_scope);
  }
  if (of_call != nullptr && !of_call->empty()) draft.override_with(*of_call);
  edit(draft);
  draft_ = std::move(draft);

  if (draft_.empty()) return nullptr;
  if (of_scope && draft_ == *of_scope) return of_scope;
  if (checked_ && draft_ == *checked_) return checked_;
  return std::make_shared<const Metadata>(draft_);
}

absl::Status MetadataMerger::check(const Shared& metadata, std::size_t max_metadata_bytes,
                                   MetadataRule rule) {
  if (metadata == checked_ && max_metadata_bytes >= checked_limit_) return {};
  absl::Status status = check_request_metadata(*metadata, max_metadata_bytes, rule);
  if (status.ok()) {
    checked_ = metadata;
    checked_limit_ = max_metadata_bytes;
  }
  return status;
}

}  // namespace fanout::internal
