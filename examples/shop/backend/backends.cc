#include "examples/shop/backend/backends.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/support/method_handler.h>

#include <cstring>
#include <mutex>
#include <stdexcept>

#include "examples/shop/backend/store.h"

namespace shop {
namespace {

// Serves the methods of all services from one Store, as generated skeletons would one by one.
class Services : public grpc::Service {
 public:
  explicit Services(BackendServer::Hook before_call) : before_call_(std::move(before_call)) {
    add("/shop.Catalog/ListProducts", &Store::list_products);
    add("/shop.Catalog/GetProduct", &Store::get_product);
    add("/shop.Pricing/GetPrice", &Store::get_price);
    add("/shop.Inventory/GetStock", &Store::get_stock);
    add("/shop.Inventory/Reserve", &Store::reserve);
    add("/shop.Reviews/GetRating", &Store::get_rating);
    add("/shop.Recommendations/GetRelated", &Store::get_related);
    add("/shop.Ads/GetAd", &Store::get_ad);
    add("/shop.Carts/GetCart", &Store::get_cart);
    add("/shop.Carts/AddItem", &Store::add_item);
    add("/shop.Carts/RemoveItem", &Store::remove_item);
    add("/shop.Carts/EmptyCart", &Store::empty_cart);
    add("/shop.Payments/Charge", &Store::charge);
    add("/shop.Orders/PlaceOrder", &Store::place_order);
    add("/shop.Orders/GetOrder", &Store::get_order);
  }

 private:
  template <typename Request, typename Reply>
  void add(const char* path, grpc::Status (Store::*function)(const Request&, Reply&)) {
    const std::string method = std::strrchr(path, '/') + 1;
    const auto handle = [this, method, function](Services* /*self*/, grpc::ServerContext* /*call*/,
                                                 const Request* request, Reply* reply) {
      before_call_(method);
      const std::lock_guard lock(mutex_);
      return (store_.*function)(*request, *reply);
    };
    AddMethod(new grpc::internal::RpcServiceMethod(
        path, grpc::internal::RpcMethod::NORMAL_RPC,
        new grpc::internal::RpcMethodHandler<Services, Request, Reply>(handle, this)));
  }

  BackendServer::Hook before_call_;
  std::mutex mutex_;
  Store store_;
};

}  // namespace

struct BackendServer::Impl {
  explicit Impl(Hook before_call) : services(std::move(before_call)) {}

  Services services;
  int port = 0;
  std::unique_ptr<grpc::Server> server;
};

BackendServer::BackendServer(int port, Hook before_call)
    : impl_(std::make_unique<Impl>(std::move(before_call))) {
  impl_->server = grpc::ServerBuilder()
                      .AddListeningPort("127.0.0.1:" + std::to_string(port),
                                        grpc::InsecureServerCredentials(), &impl_->port)
                      .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
                      .RegisterService(&impl_->services)
                      .BuildAndStart();
  if (!impl_->server) throw std::runtime_error("cannot listen on port " + std::to_string(port));
}

BackendServer::~BackendServer() = default;

std::string BackendServer::address() const { return "127.0.0.1:" + std::to_string(impl_->port); }

}  // namespace shop
