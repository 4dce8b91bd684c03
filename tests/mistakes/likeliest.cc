// The mistakes that a new user is likeliest to make. The first error of each says what to do.

#include <string>

#include "fanout/client/http_service.h"
#include "fanout/client/service.h"
#include "fanout/client/testing/fake_service.h"
#include "fanout/web/page.h"
#include "fanout/web/templates.h"
#include "profile.fanout.h"

using namespace demo::profile_rpc;

void calls(const fanout::Service& service, const std::string& name) {
  const auto user = service.async(get_user_info, name);
#ifdef CASE_ARROW_ON_A_CALL  // first error: give the proxy a name before using ->
  (void)service.async(get_user_info, name)->name();
#endif
#ifdef CASE_PROXY_AS_CONDITION  // first error: write proxy.ok()
  if (user) return;
#endif
#ifdef CASE_DISCARDED_CALL  // first error: keep the proxy in a variable, or use send()
  service.async(record_visit, name);
#endif
#ifdef CASE_WRONG_ARGUMENT  // first error: wrong type for demo.UserRequest.name (string)
  (void)service.async(get_score, 5);
#endif
#ifdef CASE_ASYNC_OF_A_STREAM  // first error: use service.stream()
  (void)service.async(watch_mails, name);
#endif
}

void html(fanout::web::Page& page, const fanout::Proxy<demo::User>& user) {
  page.html("<p>{}</p>", user->name());
#ifdef CASE_MESSAGE_IN_A_HOLE  // first error: pass one of its fields
  page.html("<p>{}</p>", user);
#endif
#ifdef CASE_REFUSED_LITERAL  // first error: unquoted attribute value: add quotes
  page.html("<a title={}>", user->name());
#endif
#ifdef CASE_MISSING_VALUE  // first error: pass one for each {}
  page.html("<p>{} of {}</p>", user->name());
#endif
#ifdef CASE_JOINED_HTML  // first error: pass it as the value of a {}
  page.html("<p>" + user->name() + "</p>");
#endif
}

void template_values(const fanout::web::Templates& templates, fanout::web::Page& page) {
  templates.render(page, "cart.html", {{"line", {{"count", 1}}}});
#ifdef CASE_STRUCT_AS_A_VALUE  // first error: for a struct, write a record
  struct Line {
    int count = 1;
  };
  templates.render(page, "cart.html", {{"line", Line()}});
#endif
}

void http_calls(const fanout::HttpService& users, const std::string& name) {
  (void)users.get<demo::User>("/users/{}", name);
#ifdef CASE_JOINED_URL  // first error: write {} for each value
  (void)users.get<demo::User>("/users/" + name);
#endif
}

void fakes(fanout::testing::FakeService& fake) {
  fake.on(get_score, [](const demo::UserRequest& /*request*/) { return demo::Score(); });
#ifdef CASE_HANDLER_WITHOUT_THE_REQUEST  // first error: must take the method's request
  fake.on(get_score, [] { return demo::Score(); });
#endif
}
