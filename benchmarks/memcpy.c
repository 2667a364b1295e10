/* memcpy BYTES THREADS ITERATIONS: each thread copies its share. Prints bytes a second. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static size_t share, iterations;
static char *source, *target;

/* Threads time themselves, so that the wait to start one is left out. */
struct worker {
    pthread_t thread;
    size_t at;
    double start, end;
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void *copy(void *argument) {
    struct worker *worker = argument;
    size_t at = worker->at;
    worker->start = now();
    for (size_t done = 0; done < iterations; done++) {
        memcpy(target + at, source + at, share);
        __asm__ volatile("" ::: "memory");
    }
    worker->end = now();
    return NULL;
}

int main(int count, char **words) {
    if (count != 4) return 2;
    size_t bytes = atol(words[1]), threads = atol(words[2]);
    share = bytes / threads;
    iterations = atol(words[3]);
    source = malloc(bytes);
    target = malloc(bytes);
    if (!source || !target) return 1;
    memset(source, 1, bytes);
    memset(target, 2, bytes);

    struct worker workers[threads];
    for (size_t index = 0; index < threads; index++) {
        workers[index].at = index * share;
        if (pthread_create(&workers[index].thread, NULL, copy, &workers[index])) return 1;
    }
    double start = 1e300, end = 0;
    for (size_t index = 0; index < threads; index++) {
        pthread_join(workers[index].thread, NULL);
        if (workers[index].start < start) start = workers[index].start;
        if (workers[index].end > end) end = workers[index].end;
    }
    printf("%f\n", share * threads * iterations / (end - start));
    return memcmp(source, target, share * threads) != 0;
}
