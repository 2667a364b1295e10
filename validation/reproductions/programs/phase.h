/* What the programs share. Each sets up, then repeats the phase that its published case timed. */
#pragma once
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define MOST_THREADS 64

/* Results go here, so that the compiler keeps the work. */
static volatile uint64_t sink;

static inline void usage(int is_right, const char *words) {
    if (!is_right) {
        fprintf(stderr, "Arguments: %s\n", words);
        exit(2);
    }
}

static inline size_t number(const char *text) { return strtoull(text, NULL, 10); }

static inline void *allocate(size_t bytes) {
    void *memory = aligned_alloc(64, (bytes + 63) / 64 * 64);
    if (!memory) {
        fprintf(stderr, "There is no room for %zu bytes.\n", bytes);
        exit(1);
    }
    return memory;
}

static inline void *filled(size_t bytes, int value) { return memset(allocate(bytes), value, bytes); }

/* Knuth's 64-bit linear congruential generator. Its low bits are poor, so they are dropped. */
static inline uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 24;
}

/* Runs work(0) to work(threads - 1) side by side. */
static inline void in_parallel(size_t threads, void *(*work)(void *)) {
    pthread_t others[MOST_THREADS];
    for (size_t thread = 1; thread < threads; thread++)
        pthread_create(&others[thread], NULL, work, (void *)thread);
    work(NULL);
    for (size_t thread = 1; thread < threads; thread++)
        pthread_join(others[thread], NULL);
}
