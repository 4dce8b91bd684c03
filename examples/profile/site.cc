#include "examples/profile/site.h"

#include <absl/flags/flag.h>
#include <fanout/web/events.h>
#include <fanout/web/json.h>
#include <fanout/web/templates.h>

#include <chrono>
#include <functional>

#include "profile.fanout.h"

ABSL_FLAG(bool, reload, false, "show a saved template at the next request");

namespace demo {
namespace {

using namespace std::chrono_literals;
using namespace profile_rpc;
using fanout::Service;
using fanout::web::HttpError;
using fanout::web::Page;
using fanout::web::Request;
using fanout::web::Templates;

void profile(const Service& service, const Templates& templates, const Request& request,
             Page& page) {
  const std::string& name = request.param("name");
  auto user = service.async(get_user_info, name);  // Five calls, none waited for.
  auto score = service.async(get_score, name);
  auto statistics = service.async(get_statistics, name);
  auto friends = service.async(get_friends, name);
  auto mails = service.async(get_mails, name);

  if (absl::IsNotFound(user.status())) throw HttpError(404, "Nobody has that name.");
  service.send(record_visit, name);

  // Each part of the template goes out as soon as the replies above it have come.
  templates.render(page, "profile.html",
                   {{"user", user},
                    {"score", score},
                    {"statistics", statistics},
                    {"friends", friends},
                    {"mails", mails}});
}

// For comparison: the same page, with each call waited for before the next is made.
void profile_in_turn(const Service& service, const Templates& templates, const Request& request,
                     Page& page) {
  const std::string& name = request.param("name");
  const auto write = [&](const char* block, const char* parameter, const auto& reply) {
    templates.render_block(page, "profile.html", block, {{parameter, reply}});
  };
  auto user = service.async(get_user_info, name);
  if (absl::IsNotFound(user.status())) throw HttpError(404, "Nobody has that name.");
  write("top", "user", user);
  write("score", "score", *service.async(get_score, name));
  write("statistics", "statistics", *service.async(get_statistics, name));
  write("friends", "friends", *service.async(get_friends, name));
  write("mails", "mails", *service.async(get_mails, name));
  write("bottom", "user", user);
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
  Templates templates;
  templates.load("examples/profile/templates", {.reload = absl::GetFlag(FLAGS_reload)});

  router.get("/", [](const Request&, Page& page) { page.redirect("/users/lijie"); });
  router.get("/users/{name}", std::bind_front(profile, service, templates));
  router.get("/sequential/{name}", std::bind_front(profile_in_turn, service, templates));
  router.get("/api/address", [](const Request& request, Page& page) {
    page.body("text/plain", request.client_address());
  });
  router.get("/api/users/{name}", std::bind_front(user_as_json, service));
  router.get("/api/users/{name}/mails", std::bind_front(mails_as_events, service), {.timeout = 1h});
}

}  // namespace demo
