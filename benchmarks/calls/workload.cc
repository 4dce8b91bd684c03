#include "benchmarks/calls/workload.h"

#include <absl/flags/flag.h>
#include <absl/flags/parse.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>

ABSL_FLAG(std::vector<std::string>, targets, {}, "the servers' addresses");
ABSL_FLAG(std::string, certificates, "", "a folder from make_certificate.sh; empty for plaintext");
ABSL_FLAG(int, pages, 64, "pages in flight");
ABSL_FLAG(int, calls, 5, "calls in a page");
ABSL_FLAG(int, request_bytes, 100, "payload of a request");
ABSL_FLAG(int, reply_bytes, 100, "payload of a reply");
ABSL_FLAG(int, items, 0, "nested messages in a reply");
ABSL_FLAG(int, messages, 0, "replies in a server stream; 0 for unary calls");
ABSL_FLAG(bool, threads, false, "each page in flight has an ordinary thread");
ABSL_FLAG(double, seconds, 1, "length of the measured run");

namespace bench {

Workload Workload::from_command_line(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  Workload workload{.targets = absl::GetFlag(FLAGS_targets),
                    .certificates = absl::GetFlag(FLAGS_certificates),
                    .pages = absl::GetFlag(FLAGS_pages),
                    .calls = absl::GetFlag(FLAGS_calls),
                    .request_bytes = absl::GetFlag(FLAGS_request_bytes),
                    .reply_bytes = absl::GetFlag(FLAGS_reply_bytes),
                    .items = absl::GetFlag(FLAGS_items),
                    .messages = absl::GetFlag(FLAGS_messages),
                    .threads = absl::GetFlag(FLAGS_threads),
                    .seconds = absl::GetFlag(FLAGS_seconds)};
  if (workload.pages < 1 || workload.calls < 1) fail("--pages and --calls must be at least 1");
  return workload;
}

Request Workload::request() const {
  Request request;
  request.mutable_payload()->assign(request_bytes, 'q');
  return request;
}

Reply Workload::reply() const {
  Reply reply;
  reply.mutable_payload()->assign(reply_bytes, 'r');
  for (int number = 1; number <= items; ++number) {
    Item& item = *reply.add_items();
    item.set_number(number);
    item.set_title("The title of an item in a long list");
    item.mutable_author()->set_name("An Author");
    item.mutable_author()->set_id(1'000'000 + number);
    for (const char* tag : {"new", "popular", "in stock"}) item.add_tags(tag);
    for (const int score : {3, 141, 5926, 53589}) item.add_scores(score);
    item.set_price(9.5);
  }
  return reply;
}

void Workload::check(const Reply& reply, std::uint32_t id) const {
  const std::string& payload = reply.payload();
  if (reply.id() != id || std::ssize(payload) != reply_bytes || reply.items_size() != items ||
      (reply_bytes > 0 && (payload.front() != 'r' || payload.back() != 'r')) ||
      (items > 0 && reply.items(items - 1).number() != items)) {
    fail("wrong reply to request " + std::to_string(id));
  }
}

std::string Workload::pem(const std::string& name) const {
  std::ifstream file(certificates + "/" + name);
  return {std::istreambuf_iterator<char>(file), {}};
}

void fail(const std::string& why) {
  std::cerr << why << '\n';
  std::_Exit(1);
}

}  // namespace bench
