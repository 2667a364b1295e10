/* A load on a loopback port whose requests arrive at random, whatever the replies do.
 *
 * Usage: open_loop PORT RATE COUNT SEED LAST REQUEST...
 *
 * Each request is one of those given, at random, and its reply ends with LAST. One that finds every
 * connection in use waits for one, and is timed from when it was due. With RATE 0, each connection
 * sends its next request as soon as it has its reply. */
#include <arpa/inet.h>
#include <err.h>
#include <math.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum { CONNECTIONS = 32, TAIL = 16 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    if (argc < 7 || atoi(argv[3]) < 1 || strlen(argv[5]) > TAIL)
        errx(2, "usage: open_loop PORT RATE COUNT SEED LAST REQUEST...");
    double rate = atof(argv[2]), began[CONNECTIONS];
    int count = atoi(argv[3]), poller = epoll_create1(0), sent = 0, done = 0, idle = 0;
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

    double start = now(), due = start;
    while (done < count) {
        while (sent < count && idle && (rate == 0 || due <= now())) {
            int i = unused[--idle];
            const char *request = argv[6 + lrand48() % (argc - 6)];
            began[i] = rate == 0 ? now() : due;
            if (write(sockets[i], request, strlen(request)) < 0) err(1, "write");
            if (rate > 0) due -= log(1 - drand48()) / rate;
            sent++;
        }
        /* At a rate it polls, so that its own wake-ups are not in the figures. */
        struct epoll_event event;
        if (epoll_wait(poller, &event, 1, rate == 0 ? -1 : 0) < 1) continue;
        int i = event.data.u32;
        memcpy(buffer, tails[i], TAIL);
        ssize_t got = read(sockets[i], buffer + TAIL, sizeof buffer - TAIL);
        if (got <= 0) errx(1, "the server closed a connection");
        memcpy(tails[i], buffer + got, TAIL);
        if (memcmp(tails[i] + TAIL - last, argv[5], last)) continue;
        memset(tails[i], 0, TAIL);
        latencies[done++] = now() - began[i];
        unused[idle++] = i;
    }
    double seconds = now() - start;
    qsort(latencies, count, sizeof *latencies, ascending);
    printf("{\"operations\": %d, \"throughput\": %f, \"p50\": %.9f, \"p99\": %.9f}\n", count,
           count / seconds, latencies[count / 2], latencies[(int)(count * 0.99)]);
}
