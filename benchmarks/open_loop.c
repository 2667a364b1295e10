/* A load on a loopback port whose requests arrive at random, whatever the replies do.
 *
 * Usage: open_loop PORT RATE COUNT SEED LAST REQUEST...
 *
 * Each request is one of those given, at random, and its reply ends with LAST. One that finds every
 * connection in use waits for one, and is timed from when it was due. With RATE 0, each connection
 * sends its next request as soon as it has its reply. "busy" is the share of the time for which the
 * server had a request to answer.
 *
 * At a rate it polls, so that its own wake-ups are not in the figures. That leaves no core idle, so
 * it takes the lowest priority, to have other jobs run on its core and not the server's. Its clock
 * stops while they do, and the requests then under way are left out: "kept" is the share of the
 * rest. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <math.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum { CONNECTIONS = 32, TAIL = 16 };

/* Any longer between two readings of the clock, and the generator was not running. */
static const double LONGEST_STEP = 500e-6;
static int polling;
static double stopped_at = -1;

static double now(void) {
    static double last, stopped_for;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double seconds = time.tv_sec + time.tv_nsec / 1e9 - stopped_for;
    if (!polling || seconds - last < LONGEST_STEP) return last = seconds;
    stopped_for += seconds - last;
    return stopped_at = last;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    if (argc < 7 || atoi(argv[3]) < 1 || strlen(argv[5]) > TAIL)
        errx(2, "usage: open_loop PORT RATE COUNT SEED LAST REQUEST...");
    double rate = atof(argv[2]), began[CONNECTIONS];
    int count = atoi(argv[3]), poller = epoll_create1(0), sent = 0, done = 0, kept = 0, idle = 0;
    int sockets[CONNECTIONS], unused[CONNECTIONS], last = strlen(argv[5]);
    double *latencies = calloc(count, sizeof *latencies);
    static char tails[CONNECTIONS][TAIL], buffer[TAIL + (1 << 18)];
    srand48(atoi(argv[4]));

    struct sockaddr_in server = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}, {0}};
    for (int i = 0; i < CONNECTIONS; i++) {
        sockets[i] = socket(AF_INET, SOCK_STREAM, 0);
        setsockopt(sockets[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        if (connect(sockets[i], (struct sockaddr *)&server, sizeof server)) err(1, "connect");
        epoll_ctl(poller, EPOLL_CTL_ADD, sockets[i], &(struct epoll_event){EPOLLIN, {.u32 = i}});
        unused[idle++] = i;
    }
    usleep(50000); /* for the server to accept them */

    double start = now(), due = start, busy = 0, busy_since = start;
    polling = rate > 0;
    if (polling && sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0})) err(1, "priority");
    while (done < count) {
        now();
        while (sent < count && idle && (rate == 0 || due <= now())) {
            if (idle == CONNECTIONS) busy_since = now();
            int i = unused[--idle];
            const char *request = argv[6 + lrand48() % (argc - 6)];
            began[i] = rate == 0 ? now() : due;
            if (write(sockets[i], request, strlen(request)) < 0) err(1, "write");
            if (rate > 0) due -= log(1 - drand48()) / rate;
            sent++;
        }
        struct epoll_event event;
        if (epoll_wait(poller, &event, 1, polling ? 0 : -1) < 1) continue;
        int i = event.data.u32;
        memcpy(buffer, tails[i], TAIL);
        ssize_t got = read(sockets[i], buffer + TAIL, sizeof buffer - TAIL);
        if (got <= 0) errx(1, "the server closed a connection");
        memcpy(tails[i], buffer + got, TAIL);
        if (memcmp(tails[i] + TAIL - last, argv[5], last)) continue;
        memset(tails[i], 0, TAIL);
        double latency = now() - began[i];
        if (began[i] > stopped_at) latencies[kept++] = latency;
        done++;
        unused[idle++] = i;
        if (idle == CONNECTIONS) busy += now() - busy_since;
    }
    double seconds = now() - start;
    if (!kept) errx(1, "the machine is too busy: every request met a pause");
    qsort(latencies, kept, sizeof *latencies, ascending);
    printf("{\"operations\": %d, \"throughput\": %f, \"busy\": %f, \"kept\": %f, ", count,
           count / seconds, busy / seconds, (double)kept / count);
    printf("\"p50\": %.9f, \"p99\": %.9f}\n", latencies[kept / 2], latencies[(int)(kept * 0.99)]);
}
