/* Independent 8-byte loads or stores at random places in an array. */
#include "phase.h"

int main(int argc, char **argv) {
    usage(argc == 4, "read|write MIB ACCESSES");
    size_t bytes = number(argv[2]) * MIB, mask = bytes / 8 - 1, accesses = number(argv[3]);
    uint64_t *data = filled(bytes, 1), state = 1, sum = 0;
    if (strcmp(argv[1], "read") == 0) {
        for (size_t i = 0; i < accesses; i++)
            sum += data[next_random(&state) & mask];
    } else {
#pragma GCC unroll 4
        for (size_t i = 0; i < accesses; i++) {
            uint64_t random = next_random(&state);
            data[random & mask] = random;
        }
    }
    sink = sum + data[state & mask];
}
