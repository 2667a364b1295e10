#include "cases.h"

static volatile int ready, destroyed;
static int ends[2];

struct Guard {
    Guard() { ready = 1; }
    ~Guard() { destroyed = destroyed + 1; }
};

static void *reads(void *) {
    Guard guard;
    char byte;
    return (void *)read(ends[0], &byte, 1);
}

static void *sleeps(void *) {
    Guard guard;
    for (;;) usleep(1);
}

static void *waits(void *) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    Guard guard;
    for (;;) pthread_cond_wait(&condition, &mutex);
}

CASE(cancelling_runs_destructors) {
    void *(*kinds[])(void *) = {reads, sleeps, waits}, *result;
    CHECK(pipe(ends) == 0);
    for (int round = 0; round < 90; round++) {
        ready = 0;
        pthread_t thread = start(kinds[round % 3], 0);
        while (!ready) usleep(10);
        usleep(round * 5);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        CHECK(result == PTHREAD_CANCELED && destroyed == round + 1);
    }
}
