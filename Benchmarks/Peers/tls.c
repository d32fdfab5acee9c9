// Mutual TLS 1.3 with AES-128-GCM, on a blocking socket.
#include "peer.h"

#include <openssl/ssl.h>

static SSL *tls;

static SSL_CTX *make_context(void) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    require(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
                SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") &&
                SSL_CTX_use_certificate_chain_file(context, KEYS "/certificate.pem") &&
                SSL_CTX_use_PrivateKey_file(context, KEYS "/key.pem", SSL_FILETYPE_PEM) &&
                SSL_CTX_load_verify_file(context, KEYS "/certificate.pem"),
            "loading the keys");
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    SSL_CTX_set_num_tickets(context, 0);
    // With these and the write buffer, one system call moves many records.
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, BLOCK_SIZE);
    return context;
}

void link_open(struct end end) {
    SSL_CTX *context = make_context();
    tls = SSL_new(context);
    SSL_CTX_free(context);
    BIO *wire = BIO_new_socket(connected_socket(end), BIO_CLOSE);
    BIO *buffer = BIO_new(BIO_f_buffer());
    require(tls && wire && buffer && BIO_set_write_buffer_size(buffer, BLOCK_SIZE), "buffering");
    BIO_up_ref(wire);
    SSL_set_bio(tls, wire, BIO_push(buffer, wire));
    require((end.serves ? SSL_accept(tls) : SSL_connect(tls)) == 1, "the handshake");
}

void link_send(const void *bytes, size_t size) {
    require(SSL_write(tls, bytes, size) == (int)size, "SSL_write");
}

void link_flush(void) { require(BIO_flush(SSL_get_wbio(tls)) == 1, "BIO_flush"); }

void link_receive(void *bytes, size_t size) {
    for (size_t done = 0, count; done < size; done += count)
        require(SSL_read_ex(tls, (char *)bytes + done, size - done, &count), "SSL_read");
}

void link_close(void) { SSL_free(tls); }
