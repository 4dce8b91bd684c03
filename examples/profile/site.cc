#include "examples/profile/site.h"

#include <fanout/web/events.h>
#include <fanout/web/json.h>

#include <chrono>
#include <functional>

#include "examples/profile/views.h"
#include "profile.fanout.h"

namespace demo {
namespace {

using namespace std::chrono_literals;
using namespace profile_rpc;
using fanout::Service;
using fanout::web::HttpError;
using fanout::web::Page;
using fanout::web::Request;

void profile(const Service& service, const Request& request, Page& page) {
  const std::string& name = request.param("name");
  auto user = service.async(get_user_info, name);  // Five calls, none waited for.
  auto score = service.async(get_score, name);
  auto statistics = service.async(get_statistics, name);
  auto friends = service.async(get_friends, name);
  auto mails = service.async(get_mails, name);

  if (absl::IsNotFound(user.status())) throw HttpError(404, "Nobody has that name.");
  service.send(record_visit, name);

  write_top(page, user);  // A proxy converts to its value: flush, suspend, resume.
  write_score(page, score);
  write_statistics(page, statistics);
  write_friends(page, friends);
  auto inbox = page.defer({.placeholder = "<section class='wide waiting'>Fetching mail</section>",
                           .timeout = 10s,
                           .fallback = "<section class='wide'>Mail is unavailable.</section>"},
                          [&](Page& part) { write_mails(part, mails); });
  write_bottom(page, name);  // Goes out before the inbox does.
}

// For comparison: the same page, with each call waited for before the next is made.
void profile_in_turn(const Service& service, const Request& request, Page& page) {
  const std::string& name = request.param("name");
  auto user = service.async(get_user_info, name);
  if (absl::IsNotFound(user.status())) throw HttpError(404, "Nobody has that name.");
  write_top(page, user);
  write_score(page, *service.async(get_score, name));
  write_statistics(page, *service.async(get_statistics, name));
  write_friends(page, *service.async(get_friends, name));
  write_mails(page, *service.async(get_mails, name));
  write_bottom(page, name);
}

void user_as_json(const Service& service, const Request& request, Page& page) {
  auto user = service.async(get_user_info, request.param("name"));
  if (absl::IsNotFound(user.status())) throw HttpError(404);
  fanout::web::send_json(page, user);
}

void mails_as_events(const Service& service, const Request& request, Page& page) {
  fanout::web::send_events(page, service.stream(watch_mails, request.param("name")),
                           fanout::web::to_json);
}

}  // namespace

void add_routes(fanout::web::Router& router, const Service& service) {
  router.get("/", [](const Request&, Page& page) { page.redirect("/users/lijie"); });
  router.get("/users/{name}", std::bind_front(profile, service));
  router.get("/sequential/{name}", std::bind_front(profile_in_turn, service));
  router.get("/api/address", [](const Request& request, Page& page) {
    page.body("text/plain", request.client_address());
  });
  router.get("/api/users/{name}", std::bind_front(user_as_json, service));
  router.get("/api/users/{name}/mails", std::bind_front(mails_as_events, service), {.timeout = 1h});
}

}  // namespace demo
