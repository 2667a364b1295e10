/* A radix histogram of 8-byte rows. Unrolled, it loads eight keys before it stores any count. */
#include "phase.h"

enum { ROWS = 65536000, BINS = 1024, UNROLL = 8 };

typedef struct {
    uint32_t key, payload;
} Row;

static uint32_t counts[BINS];

static void plain(const Row *rows) {
    for (size_t i = 0; i < ROWS; i++)
        counts[rows[i].key % BINS]++;
}

static void unrolled(const Row *rows) {
    for (size_t i = 0; i < ROWS; i += UNROLL) {
        size_t bins[UNROLL];
#pragma GCC unroll 8
        for (size_t j = 0; j < UNROLL; j++)
            bins[j] = rows[i + j].key % BINS;
        __asm__ volatile("" ::: "memory");
#pragma GCC unroll 8
        for (size_t j = 0; j < UNROLL; j++)
            counts[bins[j]]++;
    }
}

int main(int argc, char **argv) {
    usage(argc == 3, "plain|unrolled PASSES");
    Row *rows = allocate(ROWS * sizeof(Row));
    uint64_t state = 1;
    for (size_t i = 0; i < ROWS; i++)
        rows[i] = (Row){next_random(&state), i};
    for (size_t pass = number(argv[2]); pass > 0; pass--)
        (strcmp(argv[1], "plain") == 0 ? plain : unrolled)(rows);
    sink = counts[state % BINS];
}
