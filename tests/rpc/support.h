#pragma once

#include <string>

#include "fanout/web/rpc.h"
#include "probe.fanout.h"

namespace fanout::test {

namespace rpc = probe::probe_rpc;
using ProbeStream = web::RpcStream<probe::Request, probe::Reply>;

inline probe::Request request_with(const std::string& id, int count = 0) {
  probe::Request request;
  request.set_id(id);
  request.set_count(count);
  return request;
}

inline probe::Reply reply_with(const std::string& id, int number = 0) {
  probe::Reply reply;
  reply.set_id(id);
  reply.set_number(number);
  return reply;
}

// Fails with the request's code and message, if it has a code.
inline void obey(const probe::Request& request) {
  if (request.code() == 0) return;
  throw Error(absl::Status(static_cast<absl::StatusCode>(request.code()), request.message()));
}

// Read echoes, Download counts up to `count`, Upload counts its requests, and Chat echoes each.
inline void serve_probe(web::RouteGroup& routes, const web::RouteOptions& options = {}) {
  const auto echo = [](const probe::Request& request, web::RpcCall& call) {
    for (const auto& entry : request.trailers()) call.trailers().add(entry.key(), entry.value());
    obey(request);
    probe::Reply reply = reply_with(request.id());
    reply.set_payload(request.payload());
    reply.set_request_compressed(call.request_was_compressed());
    return reply;
  };
  const auto download = [](const probe::Request& request, ProbeStream& stream, web::RpcCall& call) {
    for (const auto& entry : request.trailers()) call.trailers().add(entry.key(), entry.value());
    for (int i = 1; i <= request.count(); ++i) stream.write(reply_with(request.id(), i));
    obey(request);
  };
  const auto upload = [](ProbeStream& stream) {
    int count = 0;
    while (stream.read()) ++count;
    return reply_with("", count);
  };
  const auto chat = [echo](ProbeStream& stream, web::RpcCall& call) {
    while (const auto request = stream.read()) stream.write(echo(*request, call));
  };
  serve_rpc(routes, rpc::read, echo, options);
  serve_rpc(routes, rpc::download, download, options);
  serve_rpc(routes, rpc::upload, upload, options);
  serve_rpc(routes, rpc::chat, chat, options);
}

}  // namespace fanout::test
