#pragma once

#include "fanout/web/internal/template/parse/lexer.h"
#include "fanout/web/internal/template/parse/syntax.h"

namespace fanout::web::internal::templates {

Expression parse_expression(Tokens& tokens);

// Stops at an `if`, which after the list of a loop begins its filter.
Expression parse_expression_before_if(Tokens& tokens);

}  // namespace fanout::web::internal::templates
