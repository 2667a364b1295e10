/* Two relations of 8-byte tuples: R has unique keys, and each is in S four times, in random order. */
#pragma once
#include <stdatomic.h>
#include <sys/mman.h>

#include "phase.h"

typedef struct {
    uint32_t key, payload;
} Tuple;

typedef struct {
    Tuple *tuples;
    size_t count;
} Relation;

static Relation r, s;
static size_t threads;
static pthread_barrier_t barrier;
static atomic_size_t matches;

static inline void wait_for_all(void) { pthread_barrier_wait(&barrier); }

/* The part of a relation that one thread takes. */
static inline Relation share(Relation whole, size_t thread) {
    size_t from = whole.count * thread / threads, to = whole.count * (thread + 1) / threads;
    return (Relation){whole.tuples + from, to - from};
}

static inline size_t power_of_two_from(size_t least) {
    return least <= 1 ? 1 : (size_t)2 << (63 - __builtin_clzll(least - 1));
}

/* A bijection on the numbers up to `mask`, which shuffles without random memory accesses. */
static inline uint64_t scramble(uint64_t value, uint64_t mask) {
    for (int round = 0; round < 3; round++) {
        value = (value * 0x9e3779b97f4a7c15u + 1) & mask;
        value ^= value >> 11;
    }
    return value;
}

static inline void generate(Relation whole, size_t thread) {
    Relation own = share(whole, thread);
    uint64_t mask = power_of_two_from(whole.count) - 1;
    for (size_t i = 0, row = own.tuples - whole.tuples; i < own.count; i++, row++) {
        uint32_t value = row;
        while ((value = scramble(value, mask)) >= whole.count) {
        }
        own.tuples[i] = (Tuple){value % (uint32_t)r.count, row};
    }
}

static inline void *generate_both(void *thread) {
    generate(r, (size_t)thread), generate(s, (size_t)thread);
    return NULL;
}

#ifdef INPUT_OUTSIDE
/* Stands for untrusted memory. The recorder does not sample executable pages, so they cost nothing. */
static inline void *allocate_input(size_t bytes) {
    int everything = PROT_READ | PROT_WRITE | PROT_EXEC;
    void *memory = mmap(NULL, bytes, everything, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        perror("The input could not be mapped");
        exit(1);
    }
    return memory;
}
#else
#define allocate_input allocate
#endif

/* Makes the relations, and with JOINS of 1 joins them once, as the published runs did. */
static inline int run_join(int argc, char **argv, void (*join)(void)) {
    usage(argc == 4 && number(argv[2]) - 1 < MOST_THREADS && number(argv[3]) <= 1,
          "R_TUPLES THREADS JOINS");
    size_t keys = number(argv[1]), joins = number(argv[3]);
    r = (Relation){allocate_input(keys * sizeof(Tuple)), keys};
    s = (Relation){allocate_input(4 * keys * sizeof(Tuple)), 4 * keys};
    threads = number(argv[2]);
    in_parallel(threads, generate_both);
    pthread_barrier_init(&barrier, NULL, threads);
    if (joins)
        join();
    if (matches != joins * s.count) {
        fprintf(stderr, "The join found %zu of %zu matches.\n", (size_t)matches, s.count);
        return 1;
    }
    return 0;
}

/* Only the join is affected. The relations are made outside the enclave, by optimised code. */
#ifdef UNOPTIMIZED
#pragma GCC optimize("O0")
#endif
