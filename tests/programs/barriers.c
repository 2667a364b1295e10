// barriers ROUNDS: two OpenMP threads with uneven work meet after each round.
#include <omp.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    long rounds = argc > 1 ? atol(argv[1]) : 0;
#pragma omp parallel num_threads(2)
    for (long round = 0; round < rounds; round++) {
        long steps = round % 2 == omp_get_thread_num() ? 20000 : 100;
        for (volatile long step = 0; step < steps; step++) {}
#pragma omp barrier
    }
    return 0;
}
