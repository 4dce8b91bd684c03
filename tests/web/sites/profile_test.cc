#include <gmock/gmock.h>
#include <grpcpp/grpcpp.h>
#include <gtest/gtest.h>

#include <list>
#include <set>

#include "profile.grpc.pb.h"
#include "tests/support/subprocess.h"
#include "tests/web/sites/gates.h"
#include "tests/web/sites/visible.h"
#include "tests/web/support/http.h"

// The profile site's routes, unchanged, in fanout's server and in three others.
namespace fanout::test {
namespace {

using demo::UserRequest;
using grpc::ServerContext;
using grpc::Status;
using ::testing::HasSubstr;
using ::testing::Not;

class GatedProfile : public demo::Profile::WithCallbackMethod_GetMails<demo::Profile::Service> {
 public:
  Gates gates;

  std::size_t connections() {
    const std::lock_guard lock(mutex_);
    return peers_.size();
  }

  // Blocks until GetMails has been called, and answers it.
  void send_mails(const Status& status = Status::OK) {
    gates.await("mails");
    const std::lock_guard lock(mutex_);
    std::exchange(held_mails_, nullptr)->Finish(status);
  }

 private:
  class MailsCall : public grpc::ServerUnaryReactor {
   public:
    explicit MailsCall(GatedProfile& owner) : owner_(owner) {}

    void OnCancel() override {
      const std::lock_guard lock(owner_.mutex_);
      if (owner_.held_mails_ != this) return;
      owner_.held_mails_ = nullptr;
      owner_.gates.pass("mails cancelled");
      Finish(Status::CANCELLED);
    }
    void OnDone() override { delete this; }

   private:
    GatedProfile& owner_;
  };

  // Only lijie's mails are held.
  grpc::ServerUnaryReactor* GetMails(grpc::CallbackServerContext* context,
                                     const UserRequest* request, demo::Mails* mails) override {
    mails->add_items()->set_subject("Round <5>");
    auto* call = new MailsCall(*this);
    const std::lock_guard lock(mutex_);
    peers_.insert(context->peer());
    if (request->name() != "lijie") {
      call->Finish(request->name() == "broken" ? Status(grpc::INTERNAL, "secret") : Status::OK);
      return call;
    }
    held_mails_ = call;
    gates.pass("mails");
    return call;
  }

  Status GetUserInfo(ServerContext*, const UserRequest* request, demo::User* user) override {
    user->set_name(request->name());
    if (request->name() == "down") return {grpc::INTERNAL, "secret"};
    return request->name() == "nobody" ? Status(grpc::NOT_FOUND, "") : pass("read");
  }
  Status GetScore(ServerContext*, const UserRequest*, demo::Score*) override {
    return pass("read");
  }
  Status GetStatistics(ServerContext*, const UserRequest*, demo::Statistics*) override {
    return pass("read");
  }
  Status GetFriends(ServerContext*, const UserRequest*, demo::Friends*) override {
    return pass("read");
  }

  Status RecordVisit(ServerContext* context, const UserRequest*, demo::Visit*) override {
    gates.pass("visit");
    return pass(context->IsCancelled() ? "visit cancelled" : "visit recorded");
  }

  Status WatchMails(ServerContext*, const UserRequest*,
                    grpc::ServerWriter<demo::Mail>* writer) override {
    demo::Mail mail;
    for (const char* subject : {"first", "second"}) {
      gates.pass(subject);
      mail.set_subject(subject);
      writer->Write(mail);
    }
    return Status::OK;
  }

  Status pass(const std::string& name) {
    gates.pass(name);
    return Status::OK;
  }

  std::recursive_mutex mutex_;
  MailsCall* held_mails_ = nullptr;
  std::set<std::string> peers_;
};

class ProfileSite : public ::testing::TestWithParam<std::string> {
 protected:
  ProfileSite() {
    int backend_port = 0;
    server_ = grpc::ServerBuilder()
                  .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &backend_port)
                  .RegisterService(&backend_)
                  .BuildAndStart();
    host_.emplace(std::vector<std::string>{"examples/" + GetParam(), "--port=0",
                                           "--backend=127.0.0.1:" + std::to_string(backend_port)});
    port_ = host_->read_port();
  }

  void TearDown() override {
    // A host that has crashed, or been stopped by a sanitizer, does not answer.
    EXPECT_EQ(http_get(port_, "/").status, 303);
    gates_.open_all();
    host_.reset();
  }

  GatedProfile backend_;
  Gates& gates_ = backend_.gates;
  std::unique_ptr<grpc::Server> server_;
  std::optional<Subprocess> host_;
  int port_ = 0;
};

TEST_P(ProfileSite, KnowsTheClientsAddressAndBelievesNoHeader) {
  EXPECT_EQ(http_get(port_, "/api/address", "X-Forwarded-For: 192.0.2.7\r\n").body, "127.0.0.1");
}

TEST_P(ProfileSite, AllFiveCallsGoOutTogetherAndTheTopArrivesWhileMailsIsHeld) {
  gates_.hold("read");
  HttpClient browser(port_);
  browser.get("/users/lijie", "Accept-Encoding: gzip, deflate, br, zstd\r\n");
  gates_.await("read", 4);
  gates_.await("mails");
  gates_.open("read");

  const HttpReply top = browser.read_until("</footer>");
  EXPECT_EQ(top.headers.get("Content-Encoding"), "gzip");
  EXPECT_EQ(top.headers.get("Content-Type"), "text/html; charset=utf-8");
  EXPECT_THAT(top.body, AllOf(HasSubstr("<h1>lijie</h1>"), Not(HasSubstr("Round"))));
  EXPECT_GT(visible_characters(top.body), 200);

  backend_.send_mails();
  const HttpReply whole = browser.read_reply();
  EXPECT_TRUE(whole.complete);
  EXPECT_THAT(whole.body, HasSubstr("Round "));
  browser.get("/api/users/a%20b");
  EXPECT_EQ(browser.read_reply().body, R"({"name":"a b","city":"","bio":""})");
}

TEST_P(ProfileSite, FailuresAreErrorPagesOrACutAndShowNoDetail) {
  EXPECT_EQ(http_get(port_, "/users/nobody").status, 404);
  const HttpReply early = http_get(port_, "/users/down");
  EXPECT_EQ(early.status, 500);
  EXPECT_THAT(early.body, Not(HasSubstr("secret")));
  // The failure waits until the top has arrived. A page that never had to wait would give a 500.
  HttpClient browser(port_);
  browser.get("/sequential/lijie");
  browser.read_until("<h1>lijie</h1>");
  backend_.send_mails({grpc::INTERNAL, "secret"});
  const HttpReply late = browser.read_reply();
  EXPECT_EQ(late.status, 200);
  EXPECT_FALSE(late.complete);
  EXPECT_THAT(http_get(port_, "/users/broken").body, HasSubstr("Mail is unavailable"));
}

TEST_P(ProfileSite, ConcurrentRequestsShareOneConnectionToTheBackend) {
  gates_.hold("read");
  std::list<HttpClient> browsers;
  for (int i = 0; i < 3; ++i) browsers.emplace_back(port_).get("/users/bob");
  gates_.await("read", 12);
  gates_.open("read");
  for (HttpClient& browser : browsers) EXPECT_TRUE(browser.read_reply().complete);
  EXPECT_EQ(backend_.connections(), 1);
}

TEST_P(ProfileSite, PassesAServerStreamOnAsEvents) {
  gates_.hold("second");
  HttpClient browser(port_);
  browser.get("/api/users/bob/mails");
  EXPECT_EQ(browser.read_until("\n\n").body,
            "data: {\"sender\":\"\",\"subject\":\"first\",\"unread\":false}\n\n");
  gates_.open("second");
  EXPECT_THAT(browser.read_reply().body, HasSubstr("second"));
}

INSTANTIATE_TEST_SUITE_P(Hosts, ProfileSite,
                         ::testing::Values("profile/frontend", "hosts/beast_host",
                                           "hosts/httplib_host", "hosts/evhttp_host"));

// cpp-httplib tells of a client that has gone only when a write fails.
class WatchfulHost : public ProfileSite {};

TEST_P(WatchfulHost, WhenTheBrowserLeavesReadsAreCancelledAndWritesComplete) {
  gates_.hold("visit");
  HttpClient browser(port_);
  browser.get("/sequential/lijie");
  browser.read_until("id=\"friends\"");
  gates_.await("mails");
  browser.close();
  gates_.await("mails cancelled");

  HttpClient second(port_);
  second.get("/users/lijie");
  gates_.await("visit");
  gates_.await("mails", 2);
  second.close();
  gates_.await("mails cancelled", 2);
  gates_.open("visit");
  gates_.await("visit recorded");
  EXPECT_EQ(gates_.arrivals("visit cancelled"), 0);
}

INSTANTIATE_TEST_SUITE_P(Hosts, WatchfulHost,
                         ::testing::Values("profile/frontend", "hosts/beast_host",
                                           "hosts/evhttp_host"));

}  // namespace
}  // namespace fanout::test
