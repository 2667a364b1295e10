/* split_reads LOOPS: the workload of "Port or Shim?" (Hasan, Riley and Ponomarev). It sums 64 MiB
 * that need no protection LOOPS times, and 2 MiB that do a hundredth as often. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t sum_buffer(size_t bytes, int loops) {
    uint64_t *data = malloc(bytes), sum = 0;
    memset(data, 1, bytes);
    for (int loop = 0; loop < loops; loop++)
        for (size_t word = 0; word < bytes / 8; word += 2)
            sum += data[word] + data[word + 1];
    return sum;
}

int main(int argc, char **argv) {
    int loops = atoi(argv[1]);
    uint64_t inside = sum_buffer(2 << 20, (loops + 99) / 100);
    printf("%llu\n", (unsigned long long)(inside + sum_buffer(64 << 20, loops)));
}
