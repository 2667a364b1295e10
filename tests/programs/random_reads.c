/* random_reads MIB READS [heap|brk|bss] [uniform|scan|hot]: reads 8 bytes at a time from MIB MiB.
 * "scan" reads one word of each page in turn. "hot" sends nine reads in ten to the first eighth. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t bss[(256 << 20) / 8];

int main(int argc, char **argv) {
    size_t bytes = strtoull(argv[1], NULL, 10) << 20, words = bytes / 8;
    uint64_t reads = strtoull(argv[2], NULL, 10), state = 1, sum = 0;
    const char *where = argc > 3 ? argv[3] : "heap";
    char pattern = argc > 4 ? argv[4][0] : 'u';
    uint64_t *data = !strcmp(where, "bss") ? bss : !strcmp(where, "brk") ? sbrk(bytes) : malloc(bytes);
    memset(data, 1, bytes);
    for (uint64_t read = 0; read < reads; read++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        size_t range = pattern == 'h' && read % 10 ? words / 8 : words;
        sum += data[pattern == 's' ? read * 512 % words : (state >> 32) * range >> 32];
    }
    printf("%llu\n", (unsigned long long)sum);
}
