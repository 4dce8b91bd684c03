#include <absl/strings/string_view.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <limits>
#include <list>
#include <map>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "tests/proto/legacy.fanout.h"
#include "tests/proto/shop.fanout.h"

namespace fanout {
namespace {

namespace rpc = shop::v1::cart_service_rpc;
namespace feed = shop::v1::http_feed_rpc;
using shop::v1::Cart;
using testing::ElementsAre;

template <class M, class... Args>
typename M::Request request_of(M /*method*/, Args&&... args) {
  typename M::Request request;
  EXPECT_EQ(internal::bind_arguments<M>(request, std::forward<Args>(args)...), absl::OkStatus());
  return request;
}

template <class M, class... Args>
std::string refusal_of(M /*method*/, Args&&... args) {
  typename M::Request request;
  const absl::Status status = internal::bind_arguments<M>(request, std::forward<Args>(args)...);
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
  return std::string(status.message());
}

Cart::Line line_of(const std::string& item) { return request_of(rpc::delete_, item); }

TEST(Method, CarriesPathTypesShapeAndEffectsOfItsRpc) {
  EXPECT_EQ(rpc::get_url.path(), "/shop.v1.CartService/GetURL");
  EXPECT_EQ(tickets_rpc::book.path(), "/Tickets/Book");
  static_assert(std::same_as<decltype(rpc::put_cart)::Request, Cart>);
  static_assert(std::same_as<decltype(rpc::put_cart)::Reply, Cart::Line>);
  static_assert(std::same_as<decltype(rpc::ping)::Reply, Ticket>);
  static_assert(decltype(rpc::ping)::kShape == CallShape::kUnary);
  static_assert(decltype(feed::watch)::kShape == CallShape::kServerStream);
  static_assert(decltype(feed::upload)::kShape == CallShape::kClientStream);
  static_assert(decltype(feed::chat)::kShape == CallShape::kBidiStream);
  EXPECT_EQ(rpc::delete_.effects(), Effects::kSideEffects);
  EXPECT_EQ(rpc::put_cart.effects(), Effects::kIdempotent);
  EXPECT_EQ(rpc::get_url.effects(), Effects::kNone);
}

TEST(Method, ChangedEffectsGiveACopy) {
  constexpr auto kRead = rpc::skip.no_side_effects();
  EXPECT_EQ(kRead.effects(), Effects::kNone);
  EXPECT_EQ(kRead.path(), rpc::skip.path());
  EXPECT_EQ(kRead.idempotent().effects(), Effects::kIdempotent);
  EXPECT_EQ(request_of(kRead, 5).first(), 5);
}

TEST(Method, PathHasExactlyAServiceAndAMethod) {
  EXPECT_TRUE(internal::is_method_path("/a.B/C"));
  for (const char* path : {"", "/", "//", "a.B/C", "/a.B", "/a.B/", "//C", "/a/B/C", "/a.B/C d",
                           "/a.B/C\n", "/a.B/C?x", "/a.B/\xC3\xA9"}) {
    EXPECT_FALSE(internal::is_method_path(path)) << path;
  }
}

TEST(Arguments, ArgumentNSetsFieldNumberN) {
  const auto request = request_of(rpc::set_scalars, "ann", -3, 7, true, 0.5, shop::v1::RED,
                                  std::string_view("\0\xFF", 2), short{9});
  EXPECT_EQ(request.name(), "ann");
  EXPECT_EQ(request.count(), -3);
  EXPECT_EQ(request.id(), 7U);
  EXPECT_TRUE(request.class_());
  EXPECT_EQ(request.ratio(), 0.5F);
  EXPECT_EQ(request.colour(), shop::v1::RED);
  EXPECT_EQ(request.blob(), std::string("\0\xFF", 2));
  EXPECT_EQ(request.pagesize(), 9);
  EXPECT_TRUE(request_of(rpc::skip, 1, 2).ShortDebugString().ends_with("first: 1 second: 2"));
  EXPECT_EQ(request_of(rpc::get_url, "x").value(), "x");
  EXPECT_EQ(request_of(rpc::set_scalars).ByteSizeLong(), 0U);
}

TEST(Arguments, OneRequestIsTheWholeMessage) {
  constexpr Method<Cart::Line, Cart> kByHand{"/shop.v1.CartService/Delete"};
  const Cart::Line line = line_of("pen");
  EXPECT_EQ(request_of(kByHand, line).item(), "pen");
  EXPECT_EQ(request_of(rpc::delete_, line_of("ink")).item(), "ink");
  static_assert(internal::kIsWholeMessage<decltype(kByHand), const Cart::Line&>);
  static_assert(!internal::kIsWholeMessage<decltype(kByHand)>);
  static_assert(!internal::kIsWholeMessage<decltype(kByHand), Cart>);
}

TEST(Arguments, UnsetAndEmptyOptionalsLeaveNoPresence) {
  const auto ticket = request_of(tickets_rpc::book, std::optional<int>(), unset, std::nullopt);
  EXPECT_FALSE(ticket.has_id() || ticket.has_owner() || ticket.has_seat());
  const auto zero = request_of(tickets_rpc::book, std::optional(0), "", Ticket::Seat());
  EXPECT_TRUE(zero.has_id() && zero.has_owner() && zero.has_seat());
  EXPECT_EQ(zero.owner(), "");
}

TEST(Arguments, StringsComeInEveryUsualForm) {
  const char* pointer = "pen";
  const char padded[8] = "pen";
  const char unterminated[] = {'p', 'e', 'n'};
  EXPECT_EQ(request_of(rpc::delete_, pointer).item(), "pen");
  EXPECT_EQ(request_of(rpc::delete_, padded).item(), "pen");
  EXPECT_EQ(request_of(rpc::delete_, unterminated).item(), "pen");
  EXPECT_EQ(request_of(rpc::delete_, u8"pen").item(), "pen");
  EXPECT_EQ(request_of(rpc::delete_, absl::string_view("pen")).item(), "pen");
  const std::vector<std::uint8_t> bytes = {0, 255};
  EXPECT_EQ(request_of(rpc::set_scalars, unset, unset, unset, unset, unset, unset, bytes).blob(),
            std::string("\0\xFF", 2));
}

TEST(Arguments, TemporariesAreMovedAndNothingElseIs) {
  const std::string text(100, 'x');
  std::string moved = text;
  const void* storage = moved.data();
  EXPECT_EQ(request_of(rpc::delete_, std::move(moved)).item().data(), storage);

  std::vector<std::string> tags = {text};
  storage = tags[0].data();
  EXPECT_THAT(request_of(rpc::put_cart, tags).tags(), ElementsAre(text));
  EXPECT_THAT(request_of(rpc::put_cart, std::span(tags)).tags(), ElementsAre(text));
  EXPECT_EQ(tags[0], text);
  EXPECT_EQ(request_of(rpc::put_cart, std::move(tags)).tags(0).data(), storage);
}

TEST(Arguments, RepeatedFieldsAndMapsTakeAnyRange) {
  google::protobuf::Duration keep;
  keep.set_seconds(4);
  const auto odd = [](int n) { return n % 2 == 1; };
  const Cart cart = request_of(
      rpc::put_cart, std::array{"a", "b"}, std::views::iota(1, 6) | std::views::filter(odd),
      std::list{line_of("pen")}, std::map<std::string_view, std::int64_t>{{"ink", 2}},
      line_of("cap"), keep, std::vector{true, false}, std::array{shop::v1::RED});
  EXPECT_THAT(cart.tags(), ElementsAre("a", "b"));
  EXPECT_THAT(cart.sizes(), ElementsAre(1, 3, 5));
  EXPECT_EQ(cart.lines().at(0).item(), "pen");
  EXPECT_EQ(cart.stock().at("ink"), 2);
  EXPECT_EQ(cart.first().item(), "cap");
  EXPECT_EQ(cart.keep().seconds(), 4);
  EXPECT_THAT(cart.flags(), ElementsAre(true, false));
  EXPECT_THAT(cart.colours(), ElementsAre(shop::v1::RED));
  const Cart copy =
      request_of(rpc::put_cart, cart.tags(), cart.sizes(), cart.lines(), cart.stock());
  EXPECT_THAT(copy.sizes(), ElementsAre(1, 3, 5));
  EXPECT_EQ(copy.stock().at("ink"), 2);
}

TEST(Arguments, NumberOutOfRangeIsRefusedByName) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int32_t>::max();
  EXPECT_EQ(request_of(rpc::skip, kMost).first(), kMost);
  EXPECT_EQ(refusal_of(rpc::skip, kMost + 1, 0),
            "argument for shop.v1.Gap.first: 2147483648 is out of range for int32");
  EXPECT_EQ(refusal_of(rpc::set_scalars, "", 0, -1),
            "argument for shop.v1.Scalars.id: -1 is out of range for uint64");
  EXPECT_EQ(refusal_of(rpc::put_cart, unset, std::array{1, -1, 1}),
            "argument for shop.v1.Cart.sizes: -1 is out of range for uint32");
  EXPECT_EQ(refusal_of(rpc::put_cart, unset, unset, unset, std::array{std::pair("a", ~0U)}),
            "argument for shop.v1.Cart.stock: 4294967295 is out of range for int32");
  EXPECT_EQ(refusal_of(rpc::set_scalars, "", 0, 0, false, -1e300),
            "argument for shop.v1.Scalars.ratio: -1e+300 is out of range for float");
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  EXPECT_EQ(request_of(rpc::set_scalars, "", 0, 0, false, kInfinity).ratio(), kInfinity);
}

TEST(Arguments, NullStringIsRefusedByName) {
  const char* none = nullptr;
  EXPECT_EQ(refusal_of(rpc::delete_, none),
            "argument for shop.v1.Cart.Line.item: the pointer is null");
}

TEST(Arguments, StringMustBeUtf8) {
  for (const std::string text :
       {"\xC2\x80", "\xE0\xA0\x80", "\xED\x9F\xBF", "\xEF\xBF\xBF", "\xF0\x90\x80\x80",
        "\xF4\x8F\xBF\xBF", "1234567\xC3\xA9 and more"}) {
    EXPECT_EQ(line_of(text).item(), text);
  }
  for (const std::string text : {"\x80", "\xC0\xAF", "\xC3", "\xC3(", "\xE0\x9F\xBF",
                                 "\xED\xA0\x80", "\xE2\x82", "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80",
                                 "\xF0\x90\x80", "\xF5\x80\x80\x80", "\xFF and some more"}) {
    EXPECT_EQ(refusal_of(rpc::delete_, "ten bytes " + text),
              "argument for shop.v1.Cart.Line.item: byte 10 is not valid UTF-8");
  }
}

}  // namespace
}  // namespace fanout
