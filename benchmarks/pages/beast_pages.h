#pragma once

#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>

#include "benchmarks/calls/bench.grpc.pb.h"
#include "benchmarks/pages/common.h"
#include "benchmarks/pages/listing.grpc.pb.h"

// The two pages of beast_frontend.cc, written by hand. A page says what to call and what to write.
namespace bench {

using Clock = std::chrono::steady_clock;

inline void append_escaped(std::string& out, std::string_view text) {
  static constexpr auto kIsSpecial = [] {
    std::array<bool, 256> table{};
    for (const unsigned char c : std::string_view("&<>\"'")) table[c] = true;
    return table;
  }();
  std::size_t copied = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!kIsSpecial[static_cast<unsigned char>(text[i])]) continue;
    out.append(text.substr(copied, i - copied)).append("&#" + std::to_string(text[i]) + ';');
    copied = i + 1;
  }
  out.append(text.substr(copied));
}

// What is known of a request and its response once that has been sent.
struct Visit {
  std::string_view target;
  std::string_view user_agent;
  std::string_view request_id;
  std::size_t bytes;
  Clock::duration duration;
};

class ProfilePage {
 public:
  using Service = Bench;
  using Request = bench::Request;
  using Reply = bench::Reply;

  static std::string request_id() { return {}; }
  static std::string_view argument(std::string_view target) {
    return target.substr(target.rfind('/') + 1);
  }

  static void prepare(grpc::ClientContext& /*context*/, Request& request, unsigned index,
                      std::string_view /*name*/, const std::string& /*request_id*/) {
    request.set_id(index + 1);
    request.set_payload(request_payload());
  }

  static auto start(Service::Stub& stub, auto&&... arguments) {
    return stub.AsyncGet(arguments...);
  }
  static void start_with_callback(Service::Stub& stub, auto&&... arguments) {
    stub.async()->Get(arguments...);
  }

  void write_top(std::string& out, std::string_view name) const {
    append_escaped(out.append(shell_).append("<h1>"), name);
    out += "</h1>";
  }

  static void write_reply(std::string& out, const Reply& reply) {
    out.append("<section><h2>Part ").append(std::to_string(reply.id()));
    append_escaped(out.append("</h2><p>"), reply.payload());
    out += "</p></section>";
  }

  static void write_bottom(std::string& out) { out += "</main>"; }
  static void record(const Visit& /*visit*/) {}

 private:
  std::string shell_ = read_file(absl::GetFlag(FLAGS_shell));
};

// The same text as templates/listing.html. What fanout does in an interceptor is done in line here,
// since grpc++'s interceptors would only make this peer slower.
class ListingPage {
 public:
  using Service = listing::Catalog;
  using Request = listing::ShelfRequest;
  using Reply = listing::Shelf;

  std::string request_id() { return ids_.next(); }
  static std::string argument(std::string_view target) {
    std::string query(target.substr(target.find('=') + 1));
    std::ranges::replace(query, '+', ' ');
    return query;
  }

  void prepare(grpc::ClientContext& context, Request& request, unsigned /*index*/,
               const std::string& query, const std::string& request_id) {
    context.AddMetadata("x-request-id", request_id);
    context.AddMetadata("x-caller", "storefront");
    request.set_id(++last_id_);
    request.set_query(query);
  }

  static auto start(Service::Stub& stub, auto&&... arguments) {
    return stub.AsyncGetShelf(arguments...);
  }
  static void start_with_callback(Service::Stub& stub, auto&&... arguments) {
    stub.async()->GetShelf(arguments...);
  }

  static void write_top(std::string& out, std::string_view query) {
    append_escaped(out += R"(<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>)",
                   query);
    append_escaped(out += R"( - The Tea Shop</title>
<link rel="stylesheet" href="/static/site.css">
<body>
<header class="site-header">
  <a class="brand" href="/">The Tea Shop</a>
  <nav aria-label="Main"><a href="/teas">Teas</a> <a href="/gifts">Gifts and sets</a> <a href="/cart">Your cart</a></nav>
  <form action="/search" role="search"><input type="search" name="q" value=")",
                   query);
    out += "\"> <button>Search</button></form>\n</header>\n<main>\n";
  }

  static void write_reply(std::string& out, const Reply& shelf) {
    append_escaped(out += "<section class=\"shelf\">\n<h2>", shelf.title());
    out += "</h2>\n<ul class=\"product-grid\">\n";
    for (const listing::Product& product : shelf.products()) {
      out += "<li class=\"product-card\">\n  <a class=\"product-card__link\" href=\"/products/";
      append_escaped(out, product.sku());
      append_escaped(out += "\">\n    <img src=\"/images/", product.sku());
      out += ".webp\" alt=\"\" width=\"240\" height=\"240\" loading=\"lazy\">\n";
      append_escaped(out += "    <h3 class=\"product-card__name\">", product.name());
      out += "</h3>\n  </a>\n  <p class=\"product-card__text\">";
      append_escaped(out, product.description());
      append_escaped(out += "</p>\n  <p><b class=\"price\">", product.price());
      absl::StrAppend(&out, "</b> <span class=\"reviews\">", product.reviews());
      out +=
          " reviews</span></p>\n  <button class=\"button\" type=\"button\">Add to cart</button>\n"
          "</li>\n";
    }
    out += "</ul>\n</section>\n";
  }

  static void write_bottom(std::string& out) {
    out += R"(</main>
<footer><a href="/about">About us</a> <a href="/delivery">Delivery and returns</a></footer>)";
  }

  // A latency histogram, and a line of the access log.
  void record(const Visit& visit) {
    const std::int64_t micros = visit.duration / std::chrono::microseconds(1);
    ++counts_[std::ranges::lower_bound(kBuckets, micros) - kBuckets.begin()];
    line_.clear();
    absl::StrAppend(&line_, R"({"time":)", absl::ToUnixMillis(absl::Now()), R"(,"status":200)",
                    R"(,"bytes":)", visit.bytes, R"(,"duration_us":)", micros);
    append_escaped(line_ += R"(,"client":"127.0.0.1","method":"GET","target":")", visit.target);
    append_escaped(line_ += R"(","user_agent":")", visit.user_agent);
    log_ << line_.append(R"(","request_id":")").append(visit.request_id).append("\"}\n");
  }

 private:
  static constexpr std::array<std::int64_t, 6> kBuckets = {1000,    5000,    25'000,
                                                           100'000, 500'000, 2'500'000};

  RequestIds ids_;
  unsigned last_id_ = 0;
  std::array<std::uint64_t, kBuckets.size() + 1> counts_{};
  std::string line_;
  std::ofstream log_{absl::GetFlag(FLAGS_access_log), std::ios::app};
};

}  // namespace bench
