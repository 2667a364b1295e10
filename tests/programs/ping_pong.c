/* Prints the median ticks for one cache line to go to another thread and come back. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <x86intrin.h>

enum { BATCHES = 201, BATCH = 50 };
static _Alignas(64) atomic_long turn;

static void *answer(void *unused) {
    for (long trip = 0; trip < BATCHES * BATCH; trip++) {
        while (turn != 2 * trip + 1) {}
        atomic_store_explicit(&turn, 2 * trip + 2, memory_order_release);
    }
    return unused;
}

static int ascending(const void *a, const void *b) { return *(long *)a - *(long *)b; }

int main(void) {
    long ticks[BATCHES], trip = 0;
    pthread_t other;
    pthread_create(&other, NULL, answer, NULL);
    for (int batch = 0; batch < BATCHES; batch++) {
        long start = __rdtsc();
        for (int count = 0; count < BATCH; count++, trip++) {
            atomic_store_explicit(&turn, 2 * trip + 1, memory_order_release);
            while (turn != 2 * trip + 2) {}
        }
        ticks[batch] = (__rdtsc() - start) / BATCH;
    }
    qsort(ticks, BATCHES, sizeof(long), ascending);
    printf("%ld\n", ticks[BATCHES / 2]);
}
