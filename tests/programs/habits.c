/* Habits that are cheap natively and dear in an enclave. Each role takes a count, and a second
   argument that makes it the near twin without the habit, or the program after the fix. */
#include "cases.h"

#include <sched.h>

#define COUNT atol(arguments[2])
#define VARIANT atol(arguments[3])

static char buffer[1 << 16];

/* raw CALLS DIRECT: by the instruction, or through the C library. */
ROLE(raw) {
    for (long left = COUNT, direct = VARIANT, result; left > 0; left--) {
        if (direct) asm volatile("syscall" : "=a"(result) : "a"(SYS_getppid) : "rcx", "r11");
        else syscall(SYS_getppid);
    }
}

/* clocks STEPS EVERY */
ROLE(clocks) {
    struct timespec now;
    for (long left = COUNT, every = VARIANT; left > 0; left--) {
        if (left % every == 0) clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

/* yields STEPS EVERY */
ROLE(yields) {
    for (long left = COUNT, every = VARIANT; left > 0; left--) {
        if (left % every == 0) sched_yield();
    }
}

static void write_all(int file, long bytes, long piece) {
    for (; bytes > 0; bytes -= piece) CHECK(write(file, buffer, piece) == piece);
}

/* prints BYTES PIECE */
ROLE(prints) {
    memset(buffer, '.', sizeof buffer);
    write_all(1, COUNT, VARIANT);
}

/* writes BYTES PIECE PATH [remove] */
ROLE(writes) {
    int file = open(arguments[4], O_WRONLY | O_CREAT | O_TRUNC, 0600);
    write_all(file, COUNT, VARIANT);
    CHECK(close(file) == 0);
    if (arguments[5]) CHECK(unlink(arguments[4]) == 0);
}

/* reads PASSES PIECE PATH */
ROLE(reads) {
    int file = open(arguments[4], O_RDONLY);
    for (long left = COUNT, piece = VARIANT; left > 0; left--) {
        CHECK(lseek(file, 0, SEEK_SET) == 0);
        while (read(file, buffer, piece) > 0) {}
    }
}

/* histogram PASSES UNROLLED: each store's address comes from a load. */
ROLE(histogram) {
    static volatile uint32_t keys[1 << 14], bins[1 << 10];
    uint32_t state = 1;
    for (int i = 0; i < 1 << 14; i++) keys[i] = (state = state * 1664525 + 1013904223) >> 22;
    for (long left = COUNT, unrolled = VARIANT; left > 0; left--) {
        for (int i = 0; !unrolled && i < 1 << 14; i++) bins[keys[i]]++;
        for (int i = 0; unrolled && i < 1 << 14; i += 8) {
            uint32_t a = keys[i], b = keys[i + 1], c = keys[i + 2], d = keys[i + 3];
            uint32_t e = keys[i + 4], f = keys[i + 5], g = keys[i + 6], h = keys[i + 7];
            bins[a]++, bins[b]++, bins[c]++, bins[d]++, bins[e]++, bins[f]++, bins[g]++, bins[h]++;
        }
    }
}
