// libmicrohttpd, with functions for the calls that Swift cannot import.

// The C library must come in as Swift's own module: see CEarshotLibC.
#ifdef __linux__
#include <SwiftGlibc.h>
#endif

#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <sys/file.h>

#include "tcp.h"

struct earshot_http_options {
    int socket;
    unsigned int connections, connections_for_one_host, idle_seconds;
    size_t memory_for_one_connection;
    // Both null for plain HTTP.
    const char *key, *certificate;
};

// A thread for each connection, so that a handler may wait for the disk or for news.
static inline struct MHD_Daemon *earshot_http_start(struct earshot_http_options options,
                                                    MHD_AccessHandlerCallback handle,
                                                    MHD_RequestCompletedCallback completed,
                                                    MHD_NotifyConnectionCallback notify, void *owner) {
    unsigned int flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    struct MHD_OptionItem tls[] = {{MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)options.key},
                                   {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)options.certificate},
                                   {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
                                   {MHD_OPTION_END, 0, NULL}};
    return MHD_start_daemon(flags | (options.key ? MHD_USE_TLS : 0), 0, NULL, NULL, handle, owner,
                            MHD_OPTION_LISTEN_SOCKET, options.socket,
                            MHD_OPTION_NOTIFY_COMPLETED, completed, owner,
                            MHD_OPTION_NOTIFY_CONNECTION, notify, owner,
                            MHD_OPTION_CONNECTION_LIMIT, options.connections,
                            MHD_OPTION_PER_IP_CONNECTION_LIMIT, options.connections_for_one_host,
                            MHD_OPTION_CONNECTION_TIMEOUT, options.idle_seconds,
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, options.memory_for_one_connection,
                            MHD_OPTION_ARRAY, options.key ? tls : tls + 3, MHD_OPTION_END);
}

static inline int earshot_http_socket(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static inline gnutls_session_t earshot_http_tls(struct MHD_Connection *connection) {
    const union MHD_ConnectionInfo *info = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    return info ? info->tls_session : NULL;
}

// Call it before the handshake. libmicrohttpd's own option would name an authority, and clients then keep back a self-signed
// certificate.
static inline void earshot_http_ask_for_certificate(struct MHD_Connection *connection) {
    gnutls_session_t tls = earshot_http_tls(connection);
    if (tls) gnutls_certificate_server_set_request(tls, GNUTLS_CERT_REQUEST);
}

// As DER, or null. The handshake has proved that the client holds its key.
static inline const gnutls_datum_t *earshot_http_client_certificate(struct MHD_Connection *connection) {
    gnutls_session_t tls = earshot_http_tls(connection);
    unsigned int count = 0;
    return tls ? gnutls_certificate_get_peers(tls, &count) : NULL;
}

static const ssize_t earshot_http_end_of_stream = MHD_CONTENT_READER_END_OF_STREAM;
static const ssize_t earshot_http_end_with_error = MHD_CONTENT_READER_END_WITH_ERROR;

// Gives a response of unknown size a length, in place of chunks.
static inline void earshot_http_state_length(struct MHD_Response *response, const char *length) {
    MHD_set_response_options(response, MHD_RF_HTTP_VERSION_1_0_ONLY | MHD_RF_INSANITY_HEADER_CONTENT_LENGTH, MHD_RO_END);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_LENGTH, length);
}

static inline int earshot_socket_error(int socket) {
    int error = -1;
    socklen_t length = sizeof error;
    getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &length);
    return error;
}
