#include "fanout/net/tls_session.h"

#include <absl/strings/str_cat.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <array>
#include <new>
#include <utility>

namespace fanout::internal {
namespace {

std::string to_utf8(const ASN1_STRING* text) {
  unsigned char* bytes = nullptr;
  const int size = ASN1_STRING_to_UTF8(&bytes, text);
  if (size < 0) return {};
  std::string copy(reinterpret_cast<const char*>(bytes), size);
  OPENSSL_free(bytes);
  return copy;
}

}  // namespace

BIO_METHOD* TlsSession::bio_method() {
  static BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "fanout");
    BIO_meth_set_write(made, [](BIO* bio, const char* bytes, int size) noexcept {
      static_cast<TlsSession*>(BIO_get_data(bio))
          ->to_wire_({bytes, static_cast<std::size_t>(size)});
      return size;
    });
    BIO_meth_set_read(made, [](BIO* bio, char* bytes, int size) noexcept {
      std::string_view& unread = static_cast<TlsSession*>(BIO_get_data(bio))->unread_;
      BIO_clear_retry_flags(bio);
      if (unread.empty()) {
        BIO_set_retry_read(bio);
        return -1;
      }
      const std::size_t copied = unread.copy(bytes, size);
      unread.remove_prefix(copied);
      return static_cast<int>(copied);
    });
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) noexcept {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return made;
  }();
  return method;
}

TlsSession::TlsSession(TlsContext& context, ToWire to_wire)
    : to_wire_(std::move(to_wire)), ssl_(context.new_connection()) {
  BIO* bio = BIO_new(bio_method());
  if (bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
}

void TlsSession::send_hello(std::string server_name, std::string_view protocols) {
  server_name_ = std::move(server_name);
  expect_server(*ssl_, server_name_);
  SSL_set_alpn_protos(ssl_.get(), reinterpret_cast<const unsigned char*>(protocols.data()),
                      static_cast<unsigned>(protocols.size()));
  // Older servers speak HTTP/1.1 too, so with that on offer the system's default suites stay.
  if (protocols == "\2h2") SSL_set_cipher_list(ssl_.get(), kHttp2Suites);
  const auto note_request = [](SSL* /*ssl*/, void* session) noexcept {
    static_cast<TlsSession*>(session)->certificate_requested_ = true;
    return 1;
  };
  SSL_set_cert_cb(ssl_.get(), note_request, this);
  shake_hands().IgnoreError();  // A failure here recurs with the first bytes received.
}

absl::Status TlsSession::shake_hands() {
  ERR_clear_error();
  if (const int result = SSL_do_handshake(ssl_.get()); result != 1) return explain(result);
  state_ = State::kEstablished;
  return {};
}

std::string_view TlsSession::protocol() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl_.get(), &name, &size);
  return {reinterpret_cast<const char*>(name), size};
}

absl::Status TlsSession::receive(std::string_view bytes,
                                 absl::FunctionRef<bool(std::string_view)> deliver) {
  unread_ = bytes;
  if (!established()) {
    if (absl::Status status = shake_hands(); !established()) return status;
  }
  ERR_clear_error();
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> plain;  // NOLINT(*-member-init): SSL_read fills it.
  while (!unread_.empty() || SSL_has_pending(ssl_.get()) == 1) {
    const int result = SSL_read(ssl_.get(), plain.data(), plain.size());
    if (result <= 0) return explain(result);
    if (!deliver({plain.data(), static_cast<std::size_t>(result)})) break;
  }
  return {};
}

// It fails only on a session that receive() has already found broken.
void TlsSession::send(std::string_view plain) {
  SSL_write(ssl_.get(), plain.data(), static_cast<int>(plain.size()));
}

void TlsSession::send_close_notify() {
  if (established()) SSL_shutdown(ssl_.get());
  ERR_clear_error();
}

std::vector<std::string> TlsSession::peer_names() const {
  const std::unique_ptr<X509, FreeWith<X509_free>> certificate(
      SSL_get_peer_certificate(ssl_.get()));
  if (certificate == nullptr) return {};
  const std::unique_ptr<GENERAL_NAMES, FreeWith<GENERAL_NAMES_free>> alternatives(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(certificate.get(), NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> names;
  for (int i = 0; i < static_cast<int>(sk_GENERAL_NAME_num(alternatives.get())); ++i) {
    int type = 0;
    const void* name = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(alternatives.get(), i), &type);
    if (type == GEN_DNS || type == GEN_URI || type == GEN_EMAIL) {
      names.push_back(to_utf8(static_cast<const ASN1_STRING*>(name)));
    }
  }
  X509_NAME* subject = X509_get_subject_name(certificate.get());
  const int common_name = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (names.empty() && common_name >= 0) {
    names.push_back(to_utf8(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, common_name))));
  }
  return names;
}

// OK if OpenSSL only wants more bytes.
absl::Status TlsSession::explain(int result) {
  const int kind = SSL_get_error(ssl_.get(), result);
  if (kind == SSL_ERROR_WANT_READ) return {};
  if (kind == SSL_ERROR_ZERO_RETURN) {
    state_ = State::kClosedByPeer;
    return absl::UnavailableError("the server closed the connection");
  }
  const int reason = ERR_GET_REASON(ERR_peek_error());
  const std::string cause = take_openssl_error();
  if (SSL_is_server(ssl_.get()) == 1) return absl::UnavailableError(cause);
  if (const long verdict = SSL_get_verify_result(ssl_.get()); verdict != X509_V_OK) {
    return absl::UnavailableError(absl::StrCat(
        "the server's certificate is not valid for ", server_name_, ": ",
        X509_verify_cert_error_string(verdict), "; see Tls::roots_file and Tls::server_name"));
  }
  bool not_tls = reason == SSL_R_WRONG_VERSION_NUMBER;
#ifndef OPENSSL_IS_BORINGSSL
  not_tls = not_tls || reason == SSL_R_PACKET_LENGTH_TOO_LONG;
#endif
  if (!established() && not_tls) {
    return absl::UnavailableError(
        "the server does not speak TLS; if that is intended, set ServiceOptions::security to "
        "fanout::Plaintext{}");
  }
  return absl::UnavailableError(absl::StrCat("TLS failed: ", cause));
}

}  // namespace fanout::internal
