/* Touches the lines that misses.rs gives the model. The loop keeps all else in registers. */
#include <stdint.h>
#include <stdlib.h>

static volatile char memory[8192][64] __attribute__((aligned(64)));

__attribute__((noinline)) void walk(uint64_t count, uint64_t factor, uint64_t step, uint64_t shift,
                                    uint64_t lines) {
    uint64_t state = 0;
    for (uint64_t i = 0; i < count; i++) {
        state = state * factor + step;
        volatile char *line = memory[(state >> shift) % lines];
        if (i % 4 == 0)
            *line = 1;
        else
            (void)*line;
    }
}

int main(int argc, char **argv) {
    uint64_t numbers[5];
    if (argc != 6)
        return 2;
    for (int i = 0; i < 5; i++)
        numbers[i] = strtoull(argv[i + 1], NULL, 10);
    walk(numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]);
    return 0;
}
