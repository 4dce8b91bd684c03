// exiting_client native|grpc TARGET: returns from main with calls in flight to a probe server.

#include <string_view>

#include "probe.fanout.h"
#include "tests/client/transports.h"

int main(int /*argc*/, char** argv) {
  using fanout::test::Transport;
  namespace rpc = probe::probe_rpc;
  static const fanout::Service service = fanout::test::make_service(
      argv[1] == std::string_view("grpc") ? Transport::kGrpc : Transport::kNative, argv[2]);
  // One is never destroyed, and one is after main.
  static auto* const endless = new auto(service.stream(rpc::chat));
  static auto download = service.stream(rpc::download, "stream", "never", 0, "", 0, 1);
  endless->write({});
  if (!endless->read() || !download.read()) return 1;
  service.send(rpc::write, "write", "gate");
  (void)service.async(rpc::write, "write", "gate");
}
