#include "examples/client/snippets.h"

#include <fanout/fanout.h>

#include "profile.fanout.h"

namespace demo {

using namespace std::chrono_literals;
using namespace profile_rpc;

void home(const fanout::Service& service, fanout::web::Page& page) {
  auto score = service.async(get_score, "lijie");  // Three calls, none waited for.
  auto user = service.async(get_user_info, "lijie");
  auto mails = service.async(get_mails, "lijie");

  page.html("<h1>{}</h1>", user->name());  // First access: flush, then suspend.
  page.html("<p>{} points</p>", score->points());
  for (const auto& mail : mails->items()) page.html("<li>{}</li>", mail.subject());
}

fanout::Service connect_with_mutual_tls(const std::string& target) {
  const fanout::Tls tls{
      .roots_file = "ca.pem", .certificate_file = "front.pem", .key_file = "front.key"};
  return fanout::Service(target, {.security = tls});
}

fanout::Service connect_with_policies(const std::string& target) {
  fanout::ServiceOptions options;
  options.calls.timeout = 300ms;
  options.methods["demo.Profile/GetMails"].hedge = fanout::HedgePolicy{.percentile = 97};
  options.balancing = fanout::Balancing::kPowerOfTwoChoices;
  options.circuit_breaker = fanout::BreakerPolicy{.failures = 20};
  options.max_calls_in_flight = 2000;
  return fanout::Service(target, options);
}

void print_profile(const fanout::Service& service, std::ostream& out) {
  auto user = service.async(get_user_info, "lijie");  // Argument n sets field number n.
  auto score = service.with({.timeout = 50ms}).async(get_score, "lijie");
  auto mails = service.async(get_mails, user.then(&User::name));  // Sent when the name is known.
  service.send(record_visit, "lijie");                            // No result wanted.
  out << user->name() << ": " << score->points() << " points, " << mails->unread() << " unread";
}

void trace_profile(const fanout::Service& service, std::ostream& out) {
  const fanout::TraceScope trace({.name = "profile"});
  print_profile(service, out);
  out << '\n' << fanout::to_text(trace.snapshot());
}

void print_mails(const fanout::Service& service, std::ostream& out) {
  for (const auto& mail : service.stream(watch_mails, "lijie")) out << mail.subject() << '\n';
}

std::int64_t points_or_zero(const fanout::Service& service) {
  const fanout::Scope scope({.timeout = 100ms});
  return service.async(get_score, "lijie").value_or(Score()).points();
}

std::int64_t total_points(const std::vector<fanout::Service>& shards) {
  std::int64_t total = 0;
  const auto ask = [&] { return fanout::scatter(shards, get_score, "lijie"); };
  const auto scores = fanout::gather(ask, 50ms);
  for (const auto& score : *scores) total += score.ok() ? score->points() : 0;
  return total;
}

namespace {

constexpr fanout::Method<Friends, Friends> get_cities{"/demo.Atlas/GetCities",
                                                      fanout::Effects::kNone};

}  // namespace

std::string cities_of_friends(const fanout::Service& service) {
  const auto friends = service.async(get_friends, "lijie");
  using Cities = fanout::Loader<std::string, std::string>;
  Cities cities([&](const std::vector<std::string>& names) {
    Friends request;
    request.mutable_names()->Add(names.begin(), names.end());
    const auto reply = service.async(get_cities, request);
    Cities::Results results;
    for (int i = 0; i < reply->names_size(); ++i) results[names.at(i)] = reply->names(i);
    return results;
  });
  std::vector<fanout::Proxy<std::string>> found;
  for (const auto& name : friends->names()) found.push_back(cities.load(name));  // One call.
  std::string text;
  for (const auto& city : found) text += *city + ' ';
  return text;
}

}  // namespace demo
