// ZeroMQ with CURVE. PAIR sockets route nothing, and with no high-water mark a sender never waits.
#include "peer.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>
#include <zmq.h>

enum { KEY_SIZE = 32, KEY_TEXT_SIZE = 41 };

static void *context, *pair;

static void set_option(int name, const void *value, size_t size) {
    require(zmq_setsockopt(pair, name, value, size) == 0, "zmq_setsockopt");
}

static void set_keys(bool serves) {
    uint8_t key[KEY_SIZE];
    char secret[KEY_TEXT_SIZE], public[KEY_TEXT_SIZE];
    int file = open(KEYS "/curve.key", O_RDONLY);
    read_all(file, key, sizeof key);
    close(file);
    require(zmq_z85_encode(secret, key, sizeof key) && zmq_curve_public(public, secret) == 0, "CURVE");
    set_option(ZMQ_CURVE_SECRETKEY, secret, sizeof secret);
    if (serves) {
        set_option(ZMQ_CURVE_SERVER, &(int){1}, sizeof(int));
    } else {
        set_option(ZMQ_CURVE_PUBLICKEY, public, sizeof public);
        set_option(ZMQ_CURVE_SERVERKEY, public, sizeof public);
    }
}

void link_open(struct end end) {
    context = zmq_ctx_new();
    pair = zmq_socket(context, ZMQ_PAIR);
    set_option(ZMQ_SNDHWM, &(int){0}, sizeof(int));
    set_option(ZMQ_RCVHWM, &(int){0}, sizeof(int));
    set_keys(end.serves);
    char endpoint[64];
    snprintf(endpoint, sizeof endpoint, "tcp://%s:%d", end.host, end.port);
    require((end.serves ? zmq_bind : zmq_connect)(pair, endpoint) == 0, endpoint);
    if (end.serves) report_ready();
}

void link_send(const void *bytes, size_t size) {
    require(zmq_send(pair, bytes, size, 0) == (int)size, "zmq_send");
}

void link_flush(void) {}

void link_receive(void *bytes, size_t size) {
    require(zmq_recv(pair, bytes, size, 0) == (int)size, "zmq_recv");
}

void link_close(void) {
    zmq_close(pair);
    zmq_ctx_term(context);
}
