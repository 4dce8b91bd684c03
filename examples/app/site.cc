#include "examples/app/site.h"

#include <fanout/loop/local.h>
#include <fanout/web/cross_origin.h>
#include <fanout/web/json.h>

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "profile.fanout.h"

namespace app {
namespace {

using namespace demo::profile_rpc;
using fanout::Service;
using fanout::web::Failure;
using fanout::web::HttpError;
using fanout::web::Next;
using fanout::web::Page;
using fanout::web::Request;
using fanout::web::RouteGroup;
using fanout::web::UploadedFile;

// Who has which session. A real site asks for a password, and keeps these in a backend.
class Sessions {
 public:
  void add(const std::string& token, const std::string& user) {
    const std::lock_guard lock(mutex_);
    users_[token] = user;
  }

  std::optional<std::string> find(const std::string& token) {
    const std::lock_guard lock(mutex_);
    const auto found = users_.find(token);
    return found == users_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> users_;
};

void sign_in(Sessions& sessions, const Request& request, Page& page) {
  const std::string name = request.form("name");
  if (name.empty()) throw HttpError(400, "Give a name.");
  const std::string token = fanout::web::random_token();
  sessions.add(token, name);
  page.cookie("session", token);
  page.redirect("/account");
}

fanout::Local<std::string> current_user;

void show_account(const Request& /*request*/, Page& page) {
  page.html("<!doctype html><title>Account</title><h1>Hello, {}</h1>", *current_user);
  page.html(R"(<form method="post" action="/account/photo" enctype="multipart/form-data">
      <input name="caption" aria-label="Caption"> <input type="file" name="photo" aria-label="Photo">
      <button>Upload</button></form>)");
}

void upload_photo(const Request& request, Page& page) {
  const std::optional<UploadedFile> photo = request.file("photo");
  if (!photo) throw HttpError(400, "Choose a photo.");
  page.html("<p>{}: {} has {} bytes</p>", request.form("caption"), photo->filename,
            photo->bytes.size());
}

void add_account_routes(RouteGroup& router) {
  const auto sessions = std::make_shared<Sessions>();
  router.post("/sign-in", [sessions](const Request& request, Page& page) {
    sign_in(*sessions, request, page);
  });

  auto account = router.group("/account");
  account.use([sessions](const Request& request, Page& page, Next next) {
    const std::optional<std::string> user = sessions->find(request.cookie("session"));
    if (!user) return page.redirect("/");
    current_user = *user;
    next();
  });
  account.get("", show_account);
  account.post("/photo", upload_photo, {.max_body_bytes = 8 << 20});
}

void add_api_routes(RouteGroup& router, const Service& profiles) {
  auto api = router.group("/api");
  api.use(fanout::web::cors({.origins = {"https://app.example"}}));
  api.on_error(fanout::web::send_json_error);

  api.get("/users/{name}", [profiles](const Request& request, Page& page) {
    const auto user = profiles.async(get_user_info, request.param("name"));
    const auto score = profiles.async(get_score, request.param("name"));
    send_json(page, {{"user", user}, {"score", score}});
  });

  api.get("/users/{name}/cards", [profiles](const Request& request, Page& page) {
    const auto score = profiles.async(get_score, request.param("name"));
    const auto mails = profiles.async(get_mails, request.param("name"));
    stream_json(page, {{"score", score}, {"mails", mails}});
  });

  api.post("/visits", [profiles](const Request& request, Page& page) {
    const auto visitor = fanout::web::read_json<demo::UserRequest>(request);
    send_json(page, profiles.async(record_visit, visitor));
  });
}

void error_page(const Request& /*request*/, Page& page, const Failure& failure) {
  page.html("<!doctype html><title>Sorry</title><h1>Error {}</h1>", failure.status);
  if (failure.status < 500) page.html("<p>{}</p>", failure.message);
}

}  // namespace

void add_routes(fanout::web::Router& router, const Service& profiles, const std::string& folder) {
  router.use(fanout::web::same_origin_writes());
  router.on_error(error_page);
  router.files("/", folder);
  add_account_routes(router);
  add_api_routes(router, profiles);
}

// Bazel gives a program links to its files, and files() follows no link out of its folder.
std::string static_folder() {
  return std::filesystem::canonical("examples/app/static/index.html").parent_path();
}

}  // namespace app
