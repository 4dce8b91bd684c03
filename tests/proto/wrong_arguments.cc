#include "tests/proto/shop.fanout.h"

using namespace shop::v1::cart_service_rpc;
using fanout::unset;
using ByHand = fanout::Method<shop::v1::Gap, shop::v1::Gap>;

template <class M, class... Args>
void call(M /*method*/, const Args&... args) {
  typename M::Request request;
  fanout::internal::bind_arguments<M>(request, args...).IgnoreError();
}

void calls() {
  call(set_scalars, "", 0, 0, true, 0, unset, "", 0);
  call(ByHand("/shop.v1.CartService/Skip"), shop::v1::Gap());
#ifdef CASE_NUMBER_FOR_STRING  // error: argument 1 has the wrong type for shop.v1.Scalars.name
                               // (string)
  call(set_scalars, 5);
#endif
#ifdef CASE_NULLPTR_FOR_STRING  // error: shop.v1.Scalars.name
  call(set_scalars, nullptr);
#endif
#ifdef CASE_FRACTION_FOR_INTEGER  // error: shop.v1.Scalars.count (int32)
  call(set_scalars, "", 1.5);
#endif
#ifdef CASE_BOOL_FOR_INTEGER  // error: shop.v1.Scalars.count
  call(set_scalars, "", true);
#endif
#ifdef CASE_CHARACTER_FOR_INTEGER  // error: shop.v1.Scalars.count
  call(set_scalars, "", '1');
#endif
#ifdef CASE_INTEGER_FOR_BOOL  // error: shop.v1.Scalars.class (bool)
  call(set_scalars, "", 0, 0, 1);
#endif
#ifdef CASE_POINTER_FOR_BOOL  // error: shop.v1.Scalars.class
  call(set_scalars, "", 0, 0, "false");
#endif
#ifdef CASE_INTEGER_FOR_ENUM  // error: shop.v1.Scalars.colour (shop.v1.Colour)
  call(set_scalars, "", 0, 0, true, 0, 1);
#endif
#ifdef CASE_STRING_FOR_REPEATED  // error: shop.v1.Cart.tags (repeated string)
  call(put_cart, "one");
#endif
#ifdef CASE_LIST_FOR_MAP  // error: shop.v1.Cart.stock (map<string, int32>)
  call(put_cart, unset, unset, unset, std::vector{1});
#endif
#ifdef CASE_OTHER_MESSAGE  // error: shop.v1.Cart.first (shop.v1.Cart.Line)
  call(put_cart, unset, unset, unset, unset, shop::v1::Gap());
#endif
#ifdef CASE_WRONG_OPTIONAL  // error: shop.v1.Gap.first
  call(skip, std::optional("1"));
#endif
#ifdef CASE_PAST_A_GAP  // error: pass at most (first, second) or a whole shop.v1.Gap
  call(skip, 1, 2, 4);
#endif
#ifdef CASE_INTO_A_ONEOF  // error: pass at most (id) or a whole shop.v1.Choice
  call(choose, 1, "name");
#endif
#ifdef CASE_NINE_ARGUMENTS  // error: too many arguments
  call(set_scalars, "", 0, 0, true, 0, unset, "", 0, "ninth");
#endif
#ifdef CASE_FIELD_OF_EMPTY  // error: pass none or a whole google.protobuf.Empty
  call(ping, 1);
#endif
#ifdef CASE_FIELD_BY_HAND  // error: takes only its whole request message
  call(ByHand("/shop.v1.CartService/Skip"), 1);
#endif
#ifdef CASE_MALFORMED_PATH  // error: a_method_path_must_look_like
  call(ByHand("shop.v1.CartService.Skip"));
#endif
}
