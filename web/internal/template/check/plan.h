#pragma once

#include <cstddef>

#include "fanout/web/internal/template/program.h"

// The last steps of checking, which look at a whole program and prepare it for running.
namespace fanout::web::internal::templates {

// Gathers each tag that has holes into one node, and marks where waiting would hold up other work.
void plan(ProgramNodes& nodes);

// For a block that is rendered alone: of the first `declarations` nodes and of the parameters,
// keeps only what it reads, so that it makes no call for the rest of its page.
void drop_what_is_unused(Program& program, std::size_t declarations);

}  // namespace fanout::web::internal::templates
