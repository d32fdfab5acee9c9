// The Linux calls that Glibc's module leaves out.
#ifdef __linux__

// The C library must come in as Swift's own module. A second copy of its headers would hide some of its names from
// files that import only Glibc, depending on the order in which they are compiled.
#include <SwiftGlibc.h>

#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <malloc.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>
#include <sys/vfs.h>

// Declared only under _GNU_SOURCE, which a module cannot set for itself.
int accept4(int, struct sockaddr *, socklen_t *, int);
int renameat2(int, const char *, int, const char *, unsigned int);
int syncfs(int);
int sync_file_range(int, __off64_t, __off64_t, unsigned int);

#endif
