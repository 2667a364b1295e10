// Three functions make 60%, 30% and 10% of the writes. `small` is inlined.
#include <unistd.h>

static __attribute__((noinline)) void large(int count) {
    while (count--)
        if (write(1, "x", 1) != 1) _exit(1);
}

static __attribute__((noinline)) void medium(int count) {
    for (int done = 0; done < count; done++)
        if (write(1, "x", 1) != 1) _exit(1);
}

static inline __attribute__((always_inline)) void small(int count) {
    while (count-- > 0)
        if (write(1, "x", 1) != 1) _exit(1);
}

int main(void) {
    for (int round = 0; round < 100; round++) {
        large(60);
        medium(30);
        small(10);
    }
}
