#pragma once

#include <openssl/ssl.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace fanout::internal {

template <auto Free>
struct FreeWith {
  void operator()(auto* handle) const { Free(handle); }
};
using SslPtr = std::unique_ptr<SSL, FreeWith<SSL_free>>;

// The first error in this thread's OpenSSL queue, which is then emptied.
std::string take_openssl_error();

// The paths of PEM files. Each may be empty.
struct TlsFiles {
  std::string roots_file;
  std::string certificate_file;
  std::string key_file;
};

// A service's certificates. Thread-safe.
class TlsContext {
 public:
  // Throws Error(INVALID_ARGUMENT), naming a file that cannot be used, or if no certificate could
  // show `server_name`.
  TlsContext(TlsFiles files, const std::string& server_name);

  // A client connection that verifies `server_name`. If the files have changed they are read first.
  // While they are unusable, as they may be halfway through a rotation, the last good ones serve.
  SslPtr new_connection(const std::string& server_name);

 private:
  using ContextPtr = std::unique_ptr<SSL_CTX, FreeWith<SSL_CTX_free>>;
  using Versions = std::vector<std::pair<std::uintmax_t, std::int64_t>>;

  ContextPtr load() const;
  Versions file_versions() const;

  const TlsFiles files_;
  std::mutex mutex_;  // Guards the rest.
  Versions versions_;
  ContextPtr context_;
};

}  // namespace fanout::internal
