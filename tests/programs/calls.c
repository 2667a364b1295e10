/* calls THREADS CALLS WORK: each thread makes CALLS empty writes to its standard error, with WORK
 * ticks of computing between them. Prints the median ticks a call, and the calls a second. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

enum { BATCH = 50 };
static long calls, rounds, *batches;

static void compute(long times) {
    for (long round = 0, value = 3; round < times; round++) __asm__ volatile("imul %0, %0" : "+r"(value));
}

static void *work(void *index) {
    long *mine = batches + (long)index * (calls / BATCH);
    for (long batch = 0; batch < calls / BATCH; batch++) {
        long start = __rdtsc();
        for (int call = 0; call < BATCH; call++) {
            compute(rounds);
            if (write(2, "", 0)) abort();
        }
        mine[batch] = (__rdtsc() - start) / BATCH;
    }
    return NULL;
}

static int ascending(const void *a, const void *b) { return *(long *)a - *(long *)b; }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    long threads = atol(argv[1]), least = 1L << 60;
    calls = atol(argv[2]), rounds = 100000;
    for (int trial = 0; trial < 20; trial++) {
        long start = __rdtsc();
        compute(rounds);
        if ((long)__rdtsc() - start < least) least = __rdtsc() - start;
    }
    rounds = rounds * atol(argv[3]) / least;
    long count = threads * (calls / BATCH);
    batches = calloc(count, sizeof(long));
    pthread_t others[threads];
    double start = now();
    for (long index = 1; index < threads; index++) pthread_create(&others[index], NULL, work, (void *)index);
    work(0);
    for (long index = 1; index < threads; index++) pthread_join(others[index], NULL);
    double seconds = now() - start;
    qsort(batches, count, sizeof(long), ascending);
    printf("%ld %.0f\n", batches[count / 2], threads * calls / seconds);
}
