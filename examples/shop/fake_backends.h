#pragma once

#include <fanout/client/testing/fake_http_service.h>
#include <fanout/client/testing/fake_service.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>

#include "examples/shop/backend/store.h"
#include "examples/shop/site.h"

namespace shop {

enum class Fault : std::uint8_t {
  kDown,       // Fails, and does not run.
  kHung,       // Never answers, and does not run.
  kReplyLost,  // Runs, and then fails.
  kReplyHung,  // Runs, and never answers.
};

// All of the shop's backends with no network, over one Store, for the tests of one loop.
class FakeBackends {
 public:
  FakeBackends() {
    for_each_method([this](const auto& method, auto function) {
      using Request = typename std::remove_cvref_t<decltype(method)>::Request;
      grpc_.on(method, [this, function, path = std::string(method.path())](const Request& request) {
        return serve(path, [&] { return (store.*function)(request); });
      });
    });
    bank_.on("GET /rates", [this](const fanout::HttpRequest& /*request*/) {
      return serve("/bank/rates", todays_rates);
    });
  }

  [[nodiscard]] Backends backends() const {
    const fanout::Service& all = grpc_;
    const fanout::HttpService& bank = bank_;
    return {all, all, all, all, all, all, all, all, all, bank};
  }

  Store store;

  // By a piece of the method's path: "Charge", "shop.Carts/", "bank".
  std::map<std::string, Fault> faults;

 private:
  template <class Run>
  std::invoke_result_t<Run> serve(std::string_view path, Run run) {
    fanout::sleep(std::chrono::milliseconds(20));
    for (const auto& [piece, fault] : faults) {
      if (path.find(piece) == std::string_view::npos) continue;
      if (fault == Fault::kReplyLost || fault == Fault::kReplyHung) run();
      if (fault == Fault::kHung || fault == Fault::kReplyHung) fanout::sleep(std::chrono::hours(1));
      throw fanout::Error(absl::UnavailableError("the backend is down"));
    }
    return run();
  }

  fanout::testing::FakeService grpc_;
  fanout::testing::FakeHttpService bank_;
};

}  // namespace shop
