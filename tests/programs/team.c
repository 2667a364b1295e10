// team THREADS ROUNDS STEPS MEGABYTES: threads share the rounds. Each round takes STEPS random
// steps through MEGABYTES of memory, or in a register if that is 0, and then writes a byte.
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long rounds, steps, bytes;
static volatile char *memory;

static void *work(void *seed) {
    int file = open("out", O_WRONLY | O_CREAT, 0644);
    uint64_t state = (uintptr_t)seed;
    for (long round = 0; round < rounds; round++) {
        for (long step = 0; step < steps; step++) {
            state = state * 6364136223846793005u + 1;
            if (bytes) state += memory[(state >> 20) % bytes];
        }
        if (pwrite(file, &state, 1, 0) != 1) exit(1);
    }
    return NULL;
}

int main(int count, char **arguments) {
    if (count != 5) return 2;
    long threads = atol(arguments[1]);
    rounds = atol(arguments[2]) / threads;
    steps = atol(arguments[3]);
    bytes = atol(arguments[4]) << 20;
    if (bytes) memory = memset(malloc(bytes), 1, bytes);
    pthread_t others[threads];
    for (long index = 1; index < threads; index++)
        pthread_create(&others[index], NULL, work, (void *)index);
    work(NULL);
    for (long index = 1; index < threads; index++) pthread_join(others[index], NULL);
}
