#include "fanout/client/http_service.h"

void calls(const fanout::HttpService& boxes) {
  (void)boxes.del("/boxes/{}?unit={}", 1, "cm");
#ifdef CASE_MISSING_ARGUMENT  // error: a_url_pattern_needs_one_argument_for_each_hole
  (void)boxes.del("/boxes/{}?unit={}", 1);
#endif
#ifdef CASE_HOLE_IN_THE_HOST  // error: a_url_pattern_must_begin_with_a_slash
  (void)boxes.del("{}/boxes", "@other.example");
#endif
#ifdef CASE_SPACE  // error: a_url_pattern_has_a_character_that_must_be_percent_encoded
  (void)boxes.del("/big boxes");
#endif
}
