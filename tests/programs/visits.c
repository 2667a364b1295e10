/* Passes over 48 MiB, in order or at random. Usage: visits scan|random read|write|update|syscall */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINES = 48 << 14, PASSES = 12 };

int main(int argc, char **argv) {
    volatile uint64_t(*lines)[8] = memset(aligned_alloc(4096, LINES * 64), 1, LINES * 64);
    int at_random = argv[1][0] == 'r', how = argv[2][0], zero = open("/dev/zero", O_RDONLY);
    uint64_t state = argc;
    for (uint64_t step = 0; step < PASSES * LINES; step++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        volatile uint64_t *word = lines[(at_random ? state >> 33 : step) % LINES];
        uint64_t value = how == 'w' ? step : *word;
        if (how == 'w' || how == 'u')
            *word = value + 1;
        /* The kernel writes to a page that the program has just read. */
        if (how == 's' && step % 64 == 0 && read(zero, (void *)word, 8) != 8)
            return 1;
    }
    return 0;
}
