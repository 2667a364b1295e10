/* Work of a known amount, to compare a profile with. */
#include "cases.h"
#include <dlfcn.h>

#define AMOUNT atol(arguments[2])

static pthread_barrier_t all_started;
static int ping[2], pong[2];

ROLE(computes) { compute(AMOUNT); }

ROLE(sleeps) { usleep(AMOUNT * 1000); }

ROLE(clocks) {
    struct timespec now;
    struct timeval day;
    for (long i = AMOUNT; i > 0; i--) clock_gettime(CLOCK_MONOTONIC, &now), gettimeofday(&day, 0), time(0);
}

ROLE(raw_calls) {
    void (*in_library)(void) = dlsym(dlopen(arguments[2], RTLD_NOW), "raw_getppid");
    long result;
    for (int i = 0; i < 300; i++) in_library();
    for (int i = 0; i < 200; i++) asm volatile("syscall" : "=a"(result) : "a"(SYS_getppid) : "rcx", "r11");
    for (int i = 0; i < 100; i++) syscall(SYS_getppid);
}

ROLE(files) {
    char block[1000];
    int in = open("input", O_RDONLY);
    CHECK(chdir("folder") == 0);
    int out = dup(open("./output", O_WRONLY | O_CREAT, 0644));
    for (long length; (length = read(in, block, sizeof block)) > 0;)
        CHECK(write(out, block, length) == length && write(out, block, length) == length);
    CHECK(open("../missing", O_RDONLY) == -1);
}

ROLE(maps) {
    for (int i = 0; i < 3; i++) munmap(map(AMOUNT * MIB, PROT_READ | PROT_WRITE), AMOUNT * MIB);
}

static void *meet(void *unused) {
    pthread_barrier_wait(&all_started);
    if (arguments[3]) pause();
    return 0;
}

/* With a further argument they stay for ever. */
ROLE(threads) {
    pthread_t *all = calloc(AMOUNT, sizeof *all);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 16 * PAGE);
    for (int round = 0; round < 2; round++) {
        pthread_barrier_init(&all_started, 0, AMOUNT);
        for (int i = 0; i < AMOUNT; i++) CHECK(pthread_create(&all[i], &small, meet, 0) == 0);
        for (int i = 0; i < AMOUNT; i++) pthread_join(all[i], 0);
    }
}

ROLE(children) {
    char byte;
    for (int round = 0; round < 2; round++) {
        CHECK(pipe(ping) == 0 && pipe(pong) == 0);
        for (int i = 0; i < AMOUNT; i++)
            if (fork() == 0) close(ping[1]), _exit(write(pong[1], "x", 1) + read(ping[0], &byte, 1));
        for (int i = 0; i < AMOUNT; i++) CHECK(read(pong[0], &byte, 1) == 1);
        close(ping[1]);
        while (wait(0) > 0) {}
    }
}

/* Each makes its last call before the next one starts. */
ROLE(idle_children) {
    pid_t children[AMOUNT];
    char byte;
    CHECK(pipe(pong) == 0);
    for (int i = 0; i < AMOUNT; i++) {
        if ((children[i] = fork()) == 0) _exit(write(pong[1], "x", 1) + pause());
        CHECK(read(pong[0], &byte, 1) == 1);
    }
    for (int i = 0; i < AMOUNT; i++) kill(children[i], SIGKILL);
    while (wait(0) > 0) {}
}

ROLE(doomed_children) {
    for (int i = 0; i < AMOUNT; i++) {
        if (fork() == 0) raise(SIGKILL);
        wait(0);
    }
}

ROLE(killed_child) {
    pid_t child = fork();
    for (long i = AMOUNT; child == 0; i--) i ? getppid() : raise(SIGKILL);
    report(child);
}

static void *echo(void *unused) {
    char byte;
    for (long i = AMOUNT; i > 0; i--) CHECK(read(ping[0], &byte, 1) == 1 && write(pong[1], &byte, 1) == 1);
    return 0;
}

ROLE(ping_pong) {
    char byte = 0;
    CHECK(pipe(ping) == 0 && pipe(pong) == 0);
    pthread_t thread = start(echo, 0);
    for (long i = AMOUNT; i > 0; i--) CHECK(write(ping[1], &byte, 1) == 1 && read(pong[0], &byte, 1) == 1);
    pthread_join(thread, 0);
}

ROLE(calls_for_ever) {
    for (;;) getppid();
}

ROLE(io_uring) {
    char parameters[120] = {0};
    int ring = syscall(SYS_io_uring_setup, 4, parameters);
    CHECK(ring >= 0 && syscall(SYS_io_uring_enter, ring, 0, 0, 0, 0, 0) == 0);
}
