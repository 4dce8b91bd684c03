#include "tests/client/simulation/fleet.h"

#include <absl/random/distributions.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "fanout/client/internal/wire/backoff.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/loop.h"
#include "fanout/loop/metrics.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using internal::Callback;
using internal::Outcome;
using internal::Reach;

constexpr auto kOneWay = 250us;

int metric(const std::string& name) {
  const std::string text = metrics_text();
  const std::string label = "\n" + name + "{target=\"fleet\"} ";
  const std::size_t found = text.find(label);
  return found == std::string::npos ? 0 : std::stoi(text.substr(found + label.size()));
}

}  // namespace

// One attempt on its way to a host, and there. It deletes itself when it ends.
class Fleet::Stream final : public internal::Exchange, public internal::Link {
 public:
  Stream(Fleet& fleet, internal::Scheduler& loop, Host& host, internal::Attempt& attempt)
      : fleet_(fleet), loop_(loop), host_(host), attempt_(attempt) {
    loop_.set_timer(timer_, now() + kOneWay);
  }

  void thaw() {
    if (std::exchange(frozen_, false)) loop_.set_timer(timer_, now());
  }

  // The connection has closed.
  void cut_off(bool gracefully) {
    if (gracefully && arrived_) return;
    if (!gracefully) ++fleet_.attempts_cut_off;
    ending_ = Outcome{absl::UnavailableError("the connection closed"),
                      gracefully ? Reach::kPassedOver : Reach::kMaybeExecuted};
    ending_->connection_lost = !gracefully;
    loop_.set_timer(timer_, now());
  }

 private:
  void resume_sending() override {}
  void pause_receiving(bool /*paused*/) override {}
  bool cancel() override {
    if (frozen_ || held_up_) ++fleet_.attempts_stuck;
    leave_put_behind();
    delete this;
    return true;
  }

  bool is_put() const { return request_ && request_->method == Protocol::kPut; }

  void leave_put_behind() {
    if (is_put() && host_.state == Host::State::kListening) {
      host_.puts_left_behind.push_back(request_.value().id);
    }
  }

  void step() {
    if (ending_) {
      if (ending_->reach == Reach::kMaybeExecuted) leave_put_behind();
      return end(*std::move(ending_));
    }
    if (!request_) request_ = fleet_.protocol_.receive(attempt_);
    frozen_ = host_.fault.kind == Fault::Kind::kFrozen;
    if (frozen_) return;
    if (!arrived_) return arrive(*request_);
    if (is_put() && code_ == absl::StatusCode::kOk) fleet_.puts_applied.push_back(request_->id);
    end(fleet_.protocol_.answer(attempt_, code_));
  }

  void arrive(const Protocol::Request& request) {
    arrived_ = true;
    if (fleet_.handler) code_ = fleet_.handler(request, host_.replica);
    if (request.method == Protocol::kWrite) ++fleet_.runs_of_write[request.id];
    const Fault& fault = host_.fault;
    Duration time = fleet_.latency(request);
    if (fault.kind != Fault::Kind::kNone && absl::Bernoulli(fleet_.random_, fault.share)) {
      held_up_ = fault.kind != Fault::Kind::kFails;
      if (fault.kind == Fault::Kind::kHangs) return;
      if (fault.kind == Fault::Kind::kSlow) time += fault.delay;
      if (fault.kind == Fault::Kind::kFails) code_ = fault.code;
    }
    loop_.set_timer(timer_, now() + time);
  }

  void end(Outcome outcome) {
    internal::Attempt& attempt = attempt_;
    delete this;
    attempt.ended(std::move(outcome));
  }

  Fleet& fleet_;
  internal::Scheduler& loop_;
  Host& host_;
  internal::Attempt& attempt_;
  std::optional<Protocol::Request> request_;
  absl::StatusCode code_ = absl::StatusCode::kOk;
  std::optional<Outcome> ending_;
  bool arrived_ = false;
  bool frozen_ = false;
  bool held_up_ = false;
  internal::Timer timer_{Callback::to<&Stream::step>(this)};
};

// Connects and backs off as the real transports do.
class Fleet::Connection final : public internal::Transport {
 public:
  Connection(Fleet& fleet, internal::Scheduler& loop, Host& host, Callback changed)
      : fleet_(fleet), loop_(loop), host_(&host), changed_(changed) {
    host.connections.push_back(this);
  }
  ~Connection() override {
    if (host_ != nullptr) std::erase(host_->connections, this);
  }

  ConnectionState state() const override { return state_; }
  absl::Status last_error() const override {
    return failures_ > 0 ? absl::UnavailableError("cannot connect") : absl::OkStatus();
  }

  void connect() override {
    state_ = ConnectionState::kConnecting;
    give_up_at_ = now() + ServiceOptions().connect_timeout;
    loop_.set_timer(timer_, now() + (2 * kOneWay));
  }

  internal::Exchange* carry(internal::Attempt& attempt) override {
    ++fleet_.attempts;
    ++(host_->replica >= 0 ? fleet_.shares_.at(host_->replica) : fleet_.calls_to_other_servers);
    auto* stream = new Stream(fleet_, loop_, *host_, attempt);
    streams_.push_back(*stream);
    return stream;
  }

  void thaw() {
    for (Stream* s = streams_.front(); s != nullptr; s = streams_.next(*s)) s->thaw();
  }

  void close(bool gracefully) {
    for (Stream* s = streams_.front(); s != nullptr; s = streams_.next(*s)) s->cut_off(gracefully);
    if (state_ == ConnectionState::kReady) enter(ConnectionState::kIdle);
  }

  // The fleet is going first.
  void detach() {
    host_ = nullptr;
    timer_.cancel();
  }

 private:
  void step() {
    if (state_ == ConnectionState::kFailed) return enter(ConnectionState::kIdle);
    const bool silent =
        host_->state == Host::State::kSilent || host_->fault.kind == Fault::Kind::kFrozen;
    if (silent && now() < give_up_at_) return loop_.set_timer(timer_, now() + 100ms);
    if (silent || host_->state == Host::State::kRefusing) {
      loop_.set_timer(timer_, now() + internal::reconnect_backoff(++failures_));
      return enter(ConnectionState::kFailed);
    }
    failures_ = 0;
    enter(ConnectionState::kReady);
  }

  void enter(ConnectionState state) {
    state_ = state;
    changed_();
  }

  Fleet& fleet_;
  internal::Scheduler& loop_;
  Host* host_;
  const Callback changed_;
  ConnectionState state_ = ConnectionState::kIdle;
  int failures_ = 0;
  TimePoint give_up_at_;
  internal::List<Stream> streams_;
  internal::Timer timer_{Callback::to<&Connection::step>(this)};
};

class Fleet::Directory final : public Resolver {
 public:
  explicit Directory(Fleet& fleet) : fleet_(fleet) {}

  // The answer is as of the question, as a cache's on the way may be. No socket is ever opened.
  std::vector<std::string> resolve(const std::string& /*name*/) override {
    ++fleet_.lookups;
    std::vector<std::string> targets;
    for (const std::size_t place : fleet_.places_) {
      targets.push_back(absl::StrCat("127.0.0.1:", place + 1));
    }
    sleep(fleet_.lookup_time);
    return targets;
  }

 private:
  Fleet& fleet_;
};

Fleet::Fleet(Protocol& protocol, int replicas, ServiceOptions options, std::uint64_t seed)
    : latency([](const Protocol::Request&) { return 10ms; }),
      protocol_(protocol),
      random_(seed),
      shares_(replicas) {
  for (int replica = 0; replica < replicas; ++replica) {
    places_.push_back(hosts_.size());
    hosts_.push_back({replica});
  }
  options.resolver = std::make_shared<Directory>(*this);
  internal::Backend backend;
  backend.target.name = "fleet";
  backend.make_transport = [this](internal::Scheduler& loop, const internal::Address& address,
                                  Callback changed) {
    const std::size_t port = std::stoul(address.name.substr(address.name.rfind(':') + 1));
    return std::make_unique<Connection>(*this, loop, hosts_.at(port - 1), changed);
  };
  protocol_.open(std::move(backend), std::move(options));
}

Fleet::~Fleet() {
  protocol_.close();
  sleep(1ms);  // The service closes its connections in a job of the loop.
  for (const Host& host : hosts_) {
    for (Connection* connection : host.connections) connection->detach();
  }
}

void Fleet::set_fault(int replica, Fault fault) {
  Host& host = host_of(replica);
  host.fault = fault;
  for (const std::int64_t id : std::exchange(host.puts_left_behind, {})) puts_applied.push_back(id);
  for (Connection* connection : host.connections) connection->thaw();
}

void Fleet::set_all(Fault fault) {
  for (std::size_t i = 0; i < places_.size(); ++i) set_fault(static_cast<int>(i), fault);
}

void Fleet::kill(int replica) {
  host_of(replica).state = Host::State::kRefusing;
  sever(replica);
}

void Fleet::sever(int replica) {
  for (Connection* connection : host_of(replica).connections) {
    connection->close(/*gracefully=*/false);
  }
}

void Fleet::restart(int replica) { host_of(replica).state = Host::State::kListening; }

void Fleet::close_connections(int replica) {
  for (Connection* connection : host_of(replica).connections) {
    connection->close(/*gracefully=*/true);
  }
}

void Fleet::move(int replica, Leftover leftover) {
  close_connections(replica);
  Host& old = host_of(replica);
  old.replica = -1;
  if (leftover == Leftover::kRefusal) old.state = Host::State::kRefusing;
  if (leftover == Leftover::kSilence) old.state = Host::State::kSilent;
  places_.at(replica) = hosts_.size();
  hosts_.push_back({replica});
}

std::vector<int> Fleet::take_shares() {
  return std::exchange(shares_, std::vector<int>(shares_.size()));
}

int Fleet::ejected_now() { return metric("fanout_ejected_replicas"); }
int Fleet::ejections_so_far() { return metric("fanout_ejections_total"); }

}  // namespace fanout::test
