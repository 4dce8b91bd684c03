// The profile page's backends: an ordinary grpc++ server that answers after a delay. It prints
// "listening on 127.0.0.1:PORT" and serves until it is killed.

#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <grpcpp/alarm.h>
#include <grpcpp/grpcpp.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <iostream>
#include <string>
#include <utility>

#include "profile.grpc.pb.h"

ABSL_FLAG(int, port, 0, "port on 127.0.0.1; 0 picks a free one");
ABSL_FLAG(int, score_ms, 20, "delay of GetScore");
ABSL_FLAG(int, user_info_ms, 20, "delay of GetUserInfo");
ABSL_FLAG(int, statistics_ms, 20, "delay of GetStatistics");
ABSL_FLAG(int, friends_ms, 20, "delay of GetFriends");
ABSL_FLAG(int, mails_ms, 30, "delay of GetMails, and before each mail of WatchMails");
ABSL_FLAG(int, visit_ms, 0, "delay of RecordVisit");

namespace demo {
namespace {

using Context = grpc::CallbackServerContext;
using Delay = absl::Flag<int>;

Mails inbox() {
  Mails mails;
  const auto add = [&](const char* sender, const char* subject, bool unread) {
    Mail& mail = *mails.add_items();
    mail.set_sender(sender);
    mail.set_subject(subject);
    mail.set_unread(unread);
    if (unread) mails.set_unread(mails.unread() + 1);
  };
  add("Chess club", "Round 5 pairings are up", true);
  add("Build server", "Fixed: std::vector<bool> & friends", true);
  add("Library", "Your reservation is ready", false);
  return mails;
}

// Runs `action` on one of gRPC's threads after the delay. No thread is held meanwhile.
void after(const Delay& delay, std::function<void()> action) {
  auto* alarm = new grpc::Alarm;
  alarm->Set(std::chrono::system_clock::now() + std::chrono::milliseconds(absl::GetFlag(delay)),
             [alarm, action = std::move(action)](bool /*fired*/) {
               action();
               delete alarm;
             });
}

// Everyone has the same profile, except that "nobody" has none.
grpc::ServerUnaryReactor* answer(Context* context, const UserRequest& request, const Delay& delay) {
  grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
  const bool known = !request.name().empty() && request.name() != "nobody";
  after(delay, [reactor, known] {
    reactor->Finish(known ? grpc::Status::OK : grpc::Status(grpc::NOT_FOUND, "no such user"));
  });
  return reactor;
}

class MailStream : public grpc::ServerWriteReactor<Mail> {
 public:
  MailStream() { send_next(); }

  void OnWriteDone(bool ok) override {
    if (ok && sent_ < mails_.items_size()) {
      send_next();
    } else {
      Finish(ok ? grpc::Status::OK : grpc::Status::CANCELLED);
    }
  }

  void OnDone() override { delete this; }

 private:
  void send_next() {
    after(FLAGS_mails_ms, [this] { StartWrite(&mails_.items(sent_++)); });
  }

  Mails mails_ = inbox();
  int sent_ = 0;
};

class ProfileService : public Profile::CallbackService {
 public:
  grpc::ServerUnaryReactor* GetScore(Context* context, const UserRequest* request,
                                     Score* score) override {
    score->set_points(9120);
    score->set_rank(17);
    return answer(context, *request, FLAGS_score_ms);
  }

  grpc::ServerUnaryReactor* GetUserInfo(Context* context, const UserRequest* request,
                                        User* user) override {
    user->set_name(request->name());
    user->set_city("Hangzhou");
    user->set_bio("Writes servers by day and plays chess by night. Dislikes waiting in line.");
    return answer(context, *request, FLAGS_user_info_ms);
  }

  grpc::ServerUnaryReactor* GetStatistics(Context* context, const UserRequest* request,
                                          Statistics* statistics) override {
    statistics->set_posts(214);
    statistics->set_followers(1380);
    statistics->set_visits(visits_);
    return answer(context, *request, FLAGS_statistics_ms);
  }

  grpc::ServerUnaryReactor* GetFriends(Context* context, const UserRequest* request,
                                       Friends* friends) override {
    for (const char* name : {"alice", "bob", "carol", "dave"}) friends->add_names(name);
    return answer(context, *request, FLAGS_friends_ms);
  }

  grpc::ServerUnaryReactor* GetMails(Context* context, const UserRequest* request,
                                     Mails* mails) override {
    *mails = inbox();
    return answer(context, *request, FLAGS_mails_ms);
  }

  grpc::ServerUnaryReactor* RecordVisit(Context* context, const UserRequest* request,
                                        Visit* visit) override {
    visit->set_number(++visits_);
    return answer(context, *request, FLAGS_visit_ms);
  }

  grpc::ServerWriteReactor<Mail>* WatchMails(Context* /*context*/,
                                             const UserRequest* /*request*/) override {
    return new MailStream;
  }

 private:
  std::atomic<std::int64_t> visits_ = 0;
};

}  // namespace
}  // namespace demo

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  demo::ProfileService service;
  int port = 0;
  const auto server =
      grpc::ServerBuilder()
          .AddListeningPort("127.0.0.1:" + std::to_string(absl::GetFlag(FLAGS_port)),
                            grpc::InsecureServerCredentials(), &port)
          .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
          .RegisterService(&service)
          .BuildAndStart();
  if (server == nullptr) return 1;  // gRPC has logged why.
  std::cout << "listening on 127.0.0.1:" << port << '\n' << std::flush;
  server->Wait();
}
