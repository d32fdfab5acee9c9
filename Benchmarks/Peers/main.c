// The same work as earshot-bench does, with the same arguments and reports.
#include "peer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { PING_INTERVAL_MICROSECONDS = 20000 };

static const char usage[] =
    "Usage: %s serve|call round-trip|loaded-ping|messages|stream HOST:PORT COUNT\n"
    "       %s serve|call file HOST:PORT BYTES PATH\n";

static unsigned char expected[BLOCK_SIZE], arrived[BLOCK_SIZE];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

// The number comes first, so that a payload that is lost, repeated or overtaken shows.
static void number_payload(size_t number) { memcpy(expected, &number, sizeof number); }

static void verify(const void *bytes, size_t size) { require(memcmp(bytes, expected, size) == 0, "what arrived"); }

static int ascending(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static void ping(size_t count, bool is_timed, bool pauses) {
    double *times = calloc(count, sizeof *times);
    require(times, "calloc");
    for (size_t number = 0; number < count; number++) {
        number_payload(number);
        double start = now();
        link_send(expected, MESSAGE_SIZE);
        link_flush();
        link_receive(arrived, MESSAGE_SIZE);
        times[number] = now() - start;
        verify(arrived, MESSAGE_SIZE);
        if (pauses) usleep(PING_INTERVAL_MICROSECONDS);
    }
    qsort(times, count, sizeof *times, ascending);
    if (is_timed)
        printf("{\"event\": \"result\", \"median\": %g, \"p99\": %g}\n", times[count / 2],
               times[(count - 1) * 99 / 100]);
    free(times);
}

static void echo(const void *bytes, size_t size) {
    link_send(bytes, size);
    link_flush();
}

static void pour(size_t count, bool is_timed, size_t size) {
    double start = now();
    for (size_t number = 0; number < count; number++) {
        number_payload(number);
        link_send(expected, size);
    }
    await_receipt();
    if (is_timed) printf("{\"event\": \"result\", \"seconds\": %g}\n", now() - start);
}

static void verify_next(const void *bytes, size_t size) {
    static size_t number;
    number_payload(number++);
    verify(bytes, size);
}

static void ignore(const void *bytes, size_t size) { (void)bytes, (void)size; }

static void take(size_t count, bool is_timed, size_t size) {
    link_receive_each(count, size, is_timed ? ignore : verify_next);
    send_receipt();
}

static bool is(const char *word, const char *wanted) { return strcmp(word, wanted) == 0; }

static void run_pass(const char *work, bool serves, size_t count, bool is_timed) {
    if (is(work, "messages") || is(work, "stream")) {
        (serves ? take : pour)(count, is_timed, is(work, "stream") ? BLOCK_SIZE : MESSAGE_SIZE);
    } else {
        require(is(work, "round-trip") || is(work, "loaded-ping"), "a known work");
        if (serves) link_receive_each(count, MESSAGE_SIZE, echo);
        else ping(count, is_timed, is(work, "loaded-ping"));
    }
}

int main(int argc, char **argv) {
    char host[16];
    size_t count;
    struct end end = {.host = host};
    if (argc < 5 || argc != 5 + is(argv[2], "file") ||
        sscanf(argv[3], "%15[^:]:%d", host, &end.port) != 2 || sscanf(argv[4], "%zu", &count) != 1 ||
        count == 0) {
        fprintf(stderr, usage, argv[0], argv[0]);
        return 2;
    }
    end.serves = is(argv[1], "serve");
    end.wants_low_delay = is(argv[2], "round-trip");
    link_open(end);
    if (is(argv[2], "file")) {
        (end.serves ? receive_file : send_file)(argv[5], count);
    } else {
        for (size_t index = 0; index < BLOCK_SIZE; index++) expected[index] = index % 251;
        // Every byte of the first pass is checked, which also warms up. The second is timed.
        run_pass(argv[2], end.serves, count / 10 + 1, false);
        run_pass(argv[2], end.serves, count, true);
    }
    link_close();
}
