// sd-bus, the D-Bus client of libsystemd. It works whether or not systemd runs.

// The C library must come in as Swift's own module: see CEarshotLibC.
#include <SwiftGlibc.h>

#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>

// Declared only under _GNU_SOURCE, which a module cannot set for itself.
int accept4(int, struct sockaddr *, socklen_t *, int);
