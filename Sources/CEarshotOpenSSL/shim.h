// OpenSSL, with functions for the macros that Swift cannot import.

// The C library must come in as Swift's own module: see CEarshotLibC.
#ifdef __linux__
#include <SwiftGlibc.h>
#endif

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>
#include <openssl/x509v3.h>

static inline EVP_PKEY *earshot_generate_p256(void) { return EVP_EC_gen("P-256"); }

static inline void earshot_bio_would_block(BIO *bio) { BIO_set_retry_read(bio); }

static inline void earshot_bio_clear_retry(BIO *bio) { BIO_clear_retry_flags(bio); }

static inline void earshot_free(void *memory) { OPENSSL_free(memory); }

// TLS 1.3 with P-256 signatures, and nothing that outlives a connection.
static inline int earshot_restrict_context(SSL_CTX *context, long certificate_limit) {
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE);
#ifdef SSL_OP_NO_RX_CERTIFICATE_COMPRESSION
    // A compressed certificate would unpack beyond the limit.
    SSL_CTX_set_options(context, SSL_OP_NO_RX_CERTIFICATE_COMPRESSION);
#endif
    SSL_CTX_clear_options(context, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_max_cert_list(context, certificate_limit);
    // The library that is loaded decides: OpenSSL has the post-quantum hybrid from 3.5 on. Its default list is no
    // choice, since it lets a stranger ask for large finite-field groups, which are slow.
    int has_groups = SSL_CTX_set1_groups_list(context, "*X25519MLKEM768/*X25519:P-256") ||
                     SSL_CTX_set1_groups_list(context, "X25519:P-256");
    ERR_clear_error();
    return has_groups && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) && SSL_CTX_set_num_tickets(context, 0) &&
           SSL_CTX_set1_sigalgs_list(context, "ecdsa_secp256r1_sha256");
}

// Where an object of ours hangs on a connection, for its callbacks.
static inline int earshot_set_owner(SSL *ssl, void *owner) { return SSL_set_app_data(ssl, owner); }

static inline void *earshot_owner(SSL *ssl) { return SSL_get_app_data(ssl); }
