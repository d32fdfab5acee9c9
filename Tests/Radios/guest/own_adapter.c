// Preloaded into the programs of one device of the guest, to give it a Bluetooth adapter of its own.
//
// The kernel has Bluetooth in the first network namespace only, so those sockets are made there. And bluetoothd takes
// every adapter, so the kernel's reports of all but $OWN_ADAPTER are kept from it.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { control_channel = 3, command_complete = 1, read_index_list = 3, index_added = 4, no_event = 0xFFFF };

// The start of an event of the kernel's management interface, with the fields of a list of adapters.
struct __attribute__((packed)) event {
    uint16_t code, index, length, command;
    uint8_t status;
    uint16_t count, first;
};

static int management = -1;

int socket(int family, int type, int protocol) {
    if (family != AF_BLUETOOTH) return syscall(SYS_socket, family, type, protocol);
    int ours = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    int first = open("/proc/1/ns/net", O_RDONLY | O_CLOEXEC);
    if (setns(first, CLONE_NEWNET) != 0) abort();
    int made = syscall(SYS_socket, family, type, protocol), error = errno;
    if (setns(ours, CLONE_NEWNET) != 0) abort();
    close(first);
    close(ours);
    errno = error;
    return made;
}

int bind(int descriptor, __CONST_SOCKADDR_ARG address, socklen_t length) {
    // A sockaddr_hci: family, adapter and channel.
    const uint16_t *fields = (const uint16_t *)address.__sockaddr__;
    if (length == 6 && fields[0] == AF_BLUETOOTH && fields[2] == control_channel) management = descriptor;
    return syscall(SYS_bind, descriptor, fields, length);
}

ssize_t read(int descriptor, void *buffer, size_t capacity) {
    ssize_t size = syscall(SYS_read, descriptor, buffer, capacity);
    if (descriptor != management || size < 6) return size;
    struct event *event = buffer;
    int own = atoi(getenv("OWN_ADAPTER"));
    if (event->code == index_added && event->index != own) event->code = no_event;
    if (event->code != command_complete || size < (ssize_t)sizeof *event || event->command != read_index_list) return size;
    event->count = 1;
    event->first = own;
    event->length = sizeof *event - 6;
    return sizeof *event;
}
