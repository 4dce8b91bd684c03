#include "fanout/net/tls_context.h"

#include <absl/strings/str_cat.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include <new>
#include <system_error>
#include <utility>

#include "fanout/loop/error.h"
#include "fanout/loop/log.h"

namespace fanout::internal {
namespace {

// Reading them takes tens of milliseconds, so all services share them.
X509_STORE* system_roots() {
  static X509_STORE* const store = [] {
    X509_STORE* roots = X509_STORE_new();
    X509_STORE_set_default_paths(roots);
    return roots;
  }();
  return store;
}

void require_file(int result, absl::string_view option, const std::string& file) {
  if (result == 1) return;
  throw Error(absl::InvalidArgumentError(
      absl::StrCat("cannot use Tls::", option, " \"", file, "\": ", take_openssl_error())));
}

}  // namespace

std::string take_openssl_error() {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  if (ERR_GET_LIB(error) == ERR_LIB_SYS)
    return std::generic_category().message(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "unknown error";
}

TlsContext::TlsContext(TlsFiles files, const std::string& server_name)
    : files_(std::move(files)), versions_(file_versions()) {
#ifndef OPENSSL_IS_BORINGSSL
  // The shared loop finishes its writes at exit, perhaps after OpenSSL's own clean-up would run.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
#endif
  context_ = load();
  // Throws now if the name is unusable.
  new_connection(server_name);
}

TlsContext::ContextPtr TlsContext::load() const {
  ERR_clear_error();
  ContextPtr owner(SSL_CTX_new(TLS_client_method()));
  SSL_CTX* context = owner.get();
  if (context == nullptr) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");  // What HTTP/2 allows in 1.2.
#ifndef OPENSSL_IS_BORINGSSL
  SSL_CTX_set_ciphersuites(
      context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
#endif
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  // An encrypted key fails, where OpenSSL would ask on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });

  if (files_.roots_file.empty()) {
    X509_STORE_up_ref(system_roots());
    SSL_CTX_set_cert_store(context, system_roots());
  } else {
    require_file(SSL_CTX_load_verify_locations(context, files_.roots_file.c_str(), nullptr),
                 "roots_file", files_.roots_file);
  }
  if (!files_.certificate_file.empty() || !files_.key_file.empty()) {
    require_file(SSL_CTX_use_certificate_chain_file(context, files_.certificate_file.c_str()),
                 "certificate_file", files_.certificate_file);
    require_file(SSL_CTX_use_PrivateKey_file(context, files_.key_file.c_str(), SSL_FILETYPE_PEM),
                 "key_file", files_.key_file);
    require_file(SSL_CTX_check_private_key(context), "key_file", files_.key_file);
  }
  return owner;
}

TlsContext::Versions TlsContext::file_versions() const {
  Versions versions;
  for (const auto* file : {&files_.roots_file, &files_.certificate_file, &files_.key_file}) {
    struct stat status{};
    stat(file->c_str(), &status);
    versions.emplace_back(status.st_ino, status.st_size);
    versions.emplace_back(status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
  return versions;
}

SslPtr TlsContext::new_connection(const std::string& server_name) {
  const std::lock_guard lock(mutex_);
  if (Versions versions = file_versions(); versions != versions_) {
    versions_ = std::move(versions);
    try {
      context_ = load();
    } catch (const Error& error) {
      report(Diagnostic::Kind::kWarning,
             absl::StrCat(error.status().message(), "; the earlier certificates stay in use"));
    }
  }
  SslPtr ssl(SSL_new(context_.get()));
  if (!ssl) throw std::bad_alloc();
  SSL_set_connect_state(ssl.get());
  SSL_set_hostflags(ssl.get(), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // A name that ends in a dot is the same name to a certificate.
  const std::string name = server_name.substr(0, server_name.find_last_not_of('.') + 1);
  X509_VERIFY_PARAM* expected = SSL_get0_param(ssl.get());
  if (X509_VERIFY_PARAM_set1_ip_asc(expected, name.c_str()) != 1) {
    // To OpenSSL, one that begins with a dot stands for every name in that domain.
    if (name.empty() || name.starts_with('.') ||
        X509_VERIFY_PARAM_set1_host(expected, name.data(), name.size()) != 1) {
      throw Error(
          absl::InvalidArgumentError(absl::StrCat("cannot verify the name \"", name, "\"")));
    }
    SSL_set_tlsext_host_name(ssl.get(), name.c_str());
  }
  return ssl;
}

}  // namespace fanout::internal
