/* Preloaded into a load generator, it makes epoll_wait nap and look again, so no reply wakes it.
 *
 * On loopback, the server's own write wakes a sleeping client, and in a virtual machine that
 * interrupt to an idle processor costs the server microseconds. A slower server pays it more often,
 * because its client sleeps more. A server whose clients are on other machines never does.
 */
#include <stddef.h>
#include <sys/epoll.h>
#include <time.h>

/* The kernel's timer slack makes it about 50 microseconds. */
static const struct timespec SHORTEST_NAP = {0, 1};

static long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int epoll_wait(int set, struct epoll_event *events, int most, int timeout_ms) {
    long long end = now_ns() + timeout_ms * 1000000LL;
    for (;;) {
        int ready = epoll_pwait(set, events, most, 0, NULL);
        if (ready != 0 || (timeout_ms >= 0 && now_ns() >= end)) return ready;
        if (nanosleep(&SHORTEST_NAP, NULL)) return -1;
    }
}
