// What the C programs share. Each is main.c and file.c over one link: tcp.c, tls.c, zenoh.c or zeromq.c.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MESSAGE_SIZE = 64, BLOCK_SIZE = 256 << 10 };

struct end {
    bool serves;
    const char *host;
    int port;
    bool wants_low_delay;
};

// The link. A server calls report_ready() once it listens. Any failure ends the process.
void link_open(struct end end);
void link_send(const void *bytes, size_t size);
void link_flush(void);
void link_receive(void *bytes, size_t size);
// Hands `count` payloads to `take`. The one in support.c loops over link_receive; a link with callbacks has its own.
void link_receive_each(size_t count, size_t size, void (*take)(const void *bytes, size_t size));
void link_close(void);

// support.c
void require(bool holds, const char *what);
void report_ready(void);
int connected_socket(struct end end);
void write_all(int descriptor, const void *bytes, size_t size);
void read_all(int descriptor, void *bytes, size_t size);
void send_receipt(void);
void await_receipt(void);

// file.c
void send_file(const char *path, size_t size);
void receive_file(const char *path, size_t size);
