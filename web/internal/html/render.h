#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "fanout/web/internal/html/literal_steps.h"

namespace fanout::web::internal {

// What goes into a hole.
using HoleValue = std::variant<std::string_view, std::int64_t, std::uint64_t, float, double, bool>;

// Appends `literal` with its holes filled. `steps` are parse_literal's for that literal.
void render(std::string& out, std::string_view literal, const Step* steps,
            std::span<const HoleValue> values);

}  // namespace fanout::web::internal
