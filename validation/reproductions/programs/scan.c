/* A SIMD scan of a column of bytes, which sets a bit for each of the 1% that match. */
#include <emmintrin.h>

#include "phase.h"

int main(int argc, char **argv) {
    usage(argc == 3, "MIB PASSES");
    size_t bytes = number(argv[1]) * MIB;
    char *column = allocate(bytes);
    uint16_t *matches = filled(bytes / 8, 1);
    uint64_t state = 1;
    for (size_t i = 0; i < MIB; i++)
        column[i] = next_random(&state) % 100;
    for (size_t at = MIB; at < bytes; at += MIB)
        memcpy(column + at, column, MIB);
    for (size_t pass = number(argv[2]); pass > 0; pass--) {
        __m128i wanted = _mm_set1_epi8(pass % 100);
#pragma GCC unroll 4
        for (size_t i = 0; i < bytes / 16; i++)
            matches[i] = _mm_movemask_epi8(_mm_cmpeq_epi8(((__m128i *)column)[i], wanted));
        sink = matches[next_random(&state) % (bytes / 16)];
    }
}
