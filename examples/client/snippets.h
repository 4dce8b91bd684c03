#pragma once

#include <fanout/client/service.h>
#include <fanout/web/page.h>

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

// The client's features, a function each. The manual quotes them.
namespace demo {

fanout::Service connect_with_mutual_tls(const std::string& target);
fanout::Service connect_with_policies(const std::string& target);

void home(const fanout::Service& service, fanout::web::Page& page);
void print_profile(const fanout::Service& service, std::ostream& out);
void trace_profile(const fanout::Service& service, std::ostream& out);
void print_mails(const fanout::Service& service, std::ostream& out);
std::int64_t points_or_zero(const fanout::Service& service);
std::int64_t total_points(const std::vector<fanout::Service>& shards);
std::string cities_of_friends(const fanout::Service& service);

}  // namespace demo
