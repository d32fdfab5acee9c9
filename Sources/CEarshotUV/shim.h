// libuv, and the Linux calls beside it that Glibc's module leaves out.
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>
#include <uv.h>

// Declared only under _GNU_SOURCE, which a module cannot set for itself.
int accept4(int, struct sockaddr *, socklen_t *, int);
