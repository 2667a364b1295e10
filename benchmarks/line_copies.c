/* line_copies PAGES: copies that many 16 KB pages from a 1 MB pool, one word of each cache line. */
#include <stdlib.h>

enum { WORDS_IN_LINE = 8, WORDS_IN_PAGE = 2048, POOL_PAGES = 64 };

static volatile long pool[POOL_PAGES][WORDS_IN_PAGE], buffer[WORDS_IN_PAGE];

int main(int argc, char **argv) {
    long pages = argc > 1 ? atol(argv[1]) : 0;
    for (long page = 0; page < pages; page++)
        for (int word = 0; word < WORDS_IN_PAGE; word += WORDS_IN_LINE)
            buffer[word] = pool[page % POOL_PAGES][word];
    return 0;
}
