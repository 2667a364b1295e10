/* A stand-in for a language model: each token multiplies a vector by every quantized weight. */
#include "phase.h"

enum { WIDTH = 2048 };

int main(int argc, char **argv) {
    usage(argc == 3, "MIB TOKENS");
    size_t bytes = number(argv[1]) * MIB;
    const uint8_t *weights = filled(bytes, 0x35);
    int16_t *vector = filled(WIDTH * sizeof(int16_t), 1);
    for (size_t token = number(argv[2]); token > 0; token--) {
        for (const uint8_t *row = weights; row < weights + bytes; row += WIDTH / 2) {
            int32_t sum = 0;
            for (size_t i = 0; i < WIDTH / 2; i++)
                sum += (row[i] & 15) * vector[i] + (row[i] >> 4) * vector[WIDTH / 2 + i];
            sink = sum;
        }
        vector[token % WIDTH] = sink;
    }
}
