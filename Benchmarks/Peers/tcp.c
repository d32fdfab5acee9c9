// Plain TCP, with no encryption.
#include "peer.h"

#include <unistd.h>

static int descriptor;

void link_open(struct end end) { descriptor = connected_socket(end); }
void link_send(const void *bytes, size_t size) { write_all(descriptor, bytes, size); }
void link_flush(void) {}
void link_receive(void *bytes, size_t size) { read_all(descriptor, bytes, size); }
void link_close(void) { close(descriptor); }
