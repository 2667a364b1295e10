/* Ways to use memory, threads and processes that cost much in an enclave, each with a harmless
   twin that the second argument selects. */
#include "cases.h"
#include <sys/stat.h>
#include <sys/timerfd.h>

static long number(int index) { return atol(arguments[index]); }
static int is(const char *word) { return strcmp(arguments[2], word) == 0; }

static pthread_barrier_t all_started;

static void run_together(long count, void *(*run)(void *)) {
    pthread_t threads[count];
    pthread_barrier_init(&all_started, 0, count);
    for (long i = 0; i < count; i++) threads[i] = start(run, 0);
    for (long i = 0; i < count; i++) pthread_join(threads[i], 0);
}

static void *wait_for_all(void *unused) {
    pthread_barrier_wait(&all_started);
    return 0;
}

static void *allocate(void *unused) {
    void *volatile block = malloc(100);
    wait_for_all(0);
    free(block);
    return 0;
}

/* arenas THREADS: each thread's first malloc makes an arena, unless MALLOC_ARENA_MAX forbids it. */
ROLE(arenas) {
    run_together(number(2), allocate);
    compute(50);
}

static void *allocate_and_stay(void *unused) {
    void *volatile block = malloc(100);
    wait_for_all(0);
    pause();
    return block;
}

/* arenas_in_turn THREADS: each thread has its arena before the next starts. */
ROLE(arenas_in_turn) {
    pthread_barrier_init(&all_started, 0, 2);
    for (long i = 0; i < number(2); i++) {
        start(allocate_and_stay, 0);
        wait_for_all(0);
    }
    compute(50);
}

/* half_trimmed: the peak comes while one arena has lost its head but not its tail, as it can when
   two threads make theirs at once. */
ROLE(half_trimmed) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    CHECK(munmap(mmap(0, 128 * MIB, PROT_NONE, flags, -1, 0), 26 * MIB) == 0);
    CHECK(mmap(0, 128 * MIB, PROT_NONE, flags, -1, 0) != MAP_FAILED);
}

/* reserve MIB: uses 4 MiB of it. */
ROLE(reserve) {
    char *range = map(number(2) * MIB, PROT_NONE);
    CHECK(mprotect(range, 4 * MIB, PROT_READ | PROT_WRITE) == 0);
    memset(range, 1, 4 * MIB);
    compute(50);
}

/* fill MIB: uses all of it. */
ROLE(fill) {
    char *volatile range = map(number(2) * MIB, PROT_READ | PROT_WRITE);
    for (long at = 0; at < number(2) * MIB; at += PAGE) range[at] = 1;
    compute(50);
}

/* pool THREADS [counted]: with a further word, it first asks for the number of processors. */
ROLE(pool) {
    if (arguments[3]) CHECK(sysconf(_SC_NPROCESSORS_ONLN) > 0);
    run_together(number(2), wait_for_all);
    compute(50);
}

static void *task(void *unused) {
    for (volatile int i = 0; i < 100000; i = i + 1) {}
    return 0;
}

static void *tasks(void *count) {
    for (long i = 0; i < (long)count; i++) task(0);
    return 0;
}

/* workers THREADS: shares 500 tasks among that many threads, one after another. */
ROLE(workers) {
    for (long i = 0; i < number(2); i++) pthread_join(start(tasks, (void *)(500 / number(2))), 0);
}

/* helpers processes|inline */
ROLE(helpers) {
    for (int i = 0; i < 3; i++) {
        pid_t child = is("processes") ? fork() : -1;
        if (child <= 0) compute(10);
        if (child == 0) _exit(0);
        if (child > 0) report(child);
    }
}

/* stream pipe|memory */
ROLE(stream) {
    static char block[32 << 10], queue[sizeof block];
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (int i = 0; i < 1000; i++) {
        if (is("pipe")) {
            CHECK(write(ends[1], block, sizeof block) == sizeof block);
            CHECK(read(ends[0], block, sizeof block) == sizeof block);
        } else {
            memcpy(queue, block, sizeof block);
            memcpy(block, queue, sizeof block);
        }
    }
    compute(50);
}

/* buffers: malloc maps and unmaps each, unless GLIBC_TUNABLES raises its thresholds. */
ROLE(buffers) {
    enum { COUNT = 16 };
    for (int round = 0; round < 100; round++) {
        char *volatile blocks[COUNT];
        for (int i = 0; i < COUNT; i++) memset(blocks[i] = malloc(MIB / 4), 1, MIB / 4);
        for (int i = 0; i < COUNT; i++) free(blocks[i]);
    }
    compute(50);
}

static void *look_up(void *unused) {
    struct stat status;
    wait_for_all(0);
    for (int i = 0; i < 10000; i++) {
        if (is("stat")) CHECK(stat("/usr", &status) == 0);
        else CHECK(getppid() > 0);
    }
    return 0;
}

/* lookups stat|getppid THREADS */
ROLE(lookups) { run_together(number(3), look_up); }

/* counter shared|private */
ROLE(counter) {
    int flags = MAP_ANONYMOUS | (is("shared") ? MAP_SHARED : MAP_PRIVATE);
    int *count = mmap(0, MIB, PROT_READ | PROT_WRITE, flags, -1, 0);
    CHECK(count != MAP_FAILED);
    pid_t child = fork();
    if (child == 0) _exit(++*count - 1);
    report(child);
    SHOW(*count);
}

/* lacking timerfd|mremap: realloc copies where mremap is missing. */
ROLE(lacking) {
    if (is("timerfd")) CHECK(timerfd_create(CLOCK_MONOTONIC, 0) >= 0);
    char *volatile block = malloc(MIB);
    CHECK((block = realloc(block, 8 * MIB)));
    compute(50);
}
