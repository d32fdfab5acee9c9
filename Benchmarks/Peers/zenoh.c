// Zenoh over mutual TLS. What arrives is handled in its callback, on its own thread, which is its fastest way.
#include "peer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zenoh.h>

// The low-latency transport writes from the caller's thread, and so cannot batch. The hosts share a kernel, which real
// ones do not, so shared memory is off. So are priorities, which nothing here uses.
static const char settings_form[] =
    "{mode: 'peer', listen: {endpoints: [%s]}, connect: {endpoints: [%s]},"
    " scouting: {multicast: {enabled: false}, gossip: {enabled: false}},"
    " transport: {unicast: {lowlatency: %s, qos: {enabled: false}}, shared_memory: {enabled: false},"
    "  link: {tls: {enable_mtls: true, verify_name_on_connect: false, root_ca_certificate: '" KEYS "/certificate.pem',"
    "   listen_certificate: '" KEYS "/certificate.pem', listen_private_key: '" KEYS "/key.pem',"
    "   connect_certificate: '" KEYS "/certificate.pem', connect_private_key: '" KEYS "/key.pem'}}}}";

static z_owned_session_t session;
static z_owned_publisher_t publisher;
static bool serves;

// What link_receive_each waits for. The lock is taken only at the start and the end of a pass.
static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_size_t count;
    size_t size;
    void (*take)(const void *, size_t);
    void *destination;
} wanted = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static void wait_until_wanted_is(bool is_wanted) {
    pthread_mutex_lock(&wanted.lock);
    while ((wanted.count > 0) != is_wanted) pthread_cond_wait(&wanted.changed, &wanted.lock);
    pthread_mutex_unlock(&wanted.lock);
}

static void announce_change(void) {
    pthread_mutex_lock(&wanted.lock);
    pthread_mutex_unlock(&wanted.lock);
    pthread_cond_broadcast(&wanted.changed);
}

static void on_sample(z_loaned_sample_t *sample, void *context) {
    (void)context;
    static uint8_t bytes[BLOCK_SIZE];
    if (wanted.count == 0) wait_until_wanted_is(true);
    z_bytes_reader_t reader = z_bytes_get_reader(z_sample_payload(sample));
    require(z_bytes_reader_read(&reader, bytes, sizeof bytes) == wanted.size, "a payload's size");
    wanted.take(bytes, wanted.size);
    if (--wanted.count == 0) announce_change();
}

void link_open(struct end end) {
    char endpoint[64], settings[4096];
    serves = end.serves;
    snprintf(endpoint, sizeof endpoint, "'tls/%s:%d'", end.host, end.port);
    snprintf(settings, sizeof settings, settings_form, serves ? endpoint : "", serves ? "" : endpoint,
             end.wants_low_delay ? "true" : "false");
    z_owned_config_t config;
    require(zc_config_from_str(&config, settings) == Z_OK && z_open(&session, z_move(config), NULL) == Z_OK, "z_open");

    z_view_keyexpr_t outward, inward;
    z_view_keyexpr_from_str(&outward, serves ? "back" : "there");
    z_view_keyexpr_from_str(&inward, serves ? "there" : "back");
    z_owned_closure_sample_t callback;
    z_closure(&callback, on_sample, NULL, NULL);
    require(z_declare_background_subscriber(z_loan(session), z_loan(inward), z_move(callback), NULL) == Z_OK, "subscribing");
    z_publisher_options_t options;
    z_publisher_options_default(&options);
    options.congestion_control = Z_CONGESTION_CONTROL_BLOCK;
    options.is_express = end.wants_low_delay || serves;
    require(z_declare_publisher(z_loan(session), &publisher, z_loan(outward), &options) == Z_OK, "publishing");

    if (serves) report_ready();
    for (z_matching_status_t status = {false}; !serves && !status.matching; usleep(10000))
        require(z_publisher_get_matching_status(z_loan(publisher), &status) == Z_OK, "matching");
}

void link_send(const void *bytes, size_t size) {
    z_owned_bytes_t payload;
    z_bytes_copy_from_buf(&payload, bytes, size);
    require(z_publisher_put(z_loan(publisher), z_move(payload), NULL) == Z_OK, "z_publisher_put");
}

void link_flush(void) {}

void link_receive_each(size_t count, size_t size, void (*take)(const void *, size_t)) {
    wanted.size = size;
    wanted.take = take;
    wanted.count = count;
    announce_change();
    wait_until_wanted_is(false);
}

static void keep(const void *bytes, size_t size) { memcpy(wanted.destination, bytes, size); }

void link_receive(void *bytes, size_t size) {
    wanted.destination = bytes;
    link_receive_each(1, size, keep);
}

// A server's last receipt may still be on its way, so it runs until it is stopped.
void link_close(void) {
    if (serves) pause();
    z_drop(z_move(session));
}
