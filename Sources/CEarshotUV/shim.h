// libuv, with functions for the calls whose types differ between systems.

// The C library must come in as Swift's own module: see CEarshotLibC.
#ifdef __linux__
#include <SwiftGlibc.h>
#endif

#include <sys/file.h>
#include <uv.h>

// Gives 0, or the number of the error. libuv sizes the stack as the main thread's.
static inline int earshot_start_thread(void (*run)(void *), void *argument) {
    uv_thread_t thread;
    int status = uv_thread_create(&thread, run, argument);
    if (status == 0) pthread_detach(thread);
    return -status;
}

static inline unsigned long earshot_this_thread(void) { return (unsigned long)pthread_self(); }
