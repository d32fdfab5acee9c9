#include "peer.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "Failed: %s (errno: %s)\n", what, strerror(errno));
    exit(1);
}

void report_ready(void) {
    puts("{\"event\": \"ready\"}");
    fflush(stdout);
}

int connected_socket(struct end end) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(end.port)};
    require(inet_pton(AF_INET, end.host, &address.sin_addr) == 1, "an IPv4 address");
    int on = 1, result = socket(AF_INET, SOCK_STREAM, 0);
    if (end.serves) {
        int listener = result;
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
        require(bind(listener, (struct sockaddr *)&address, sizeof address) == 0, "bind");
        require(listen(listener, 1) == 0, "listen");
        report_ready();
        result = accept(listener, NULL, NULL);
        close(listener);
    } else {
        require(connect(result, (struct sockaddr *)&address, sizeof address) == 0, "connect");
    }
    require(setsockopt(result, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0, "TCP_NODELAY");
    return result;
}

void write_all(int descriptor, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(descriptor, (const char *)bytes + done, size - done);
        require(count > 0, "write");
        done += count;
    }
}

void read_all(int descriptor, void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = read(descriptor, (char *)bytes + done, size - done);
        require(count > 0, "read");
        done += count;
    }
}

__attribute__((weak)) void link_receive_each(size_t count, size_t size, void (*take)(const void *, size_t)) {
    static unsigned char arrived[BLOCK_SIZE];
    while (count--) {
        link_receive(arrived, size);
        take(arrived, size);
    }
}

void send_receipt(void) {
    link_send("\1", 1);
    link_flush();
}

void await_receipt(void) {
    char receipt;
    link_flush();
    link_receive(&receipt, 1);
    require(receipt == 1, "the receipt");
}
