#include <fanout/fanout.h>

#include "profile.fanout.h"

std::int64_t points(const std::string& target, const std::string& name) {
  const fanout::Service service(target, {.security = fanout::Plaintext{}});
  auto score = service.async(demo::profile_rpc::get_score, name);
  return score->points();
}
