/* CASE(name) defines what the program does when `name` is its first argument. A case prints what
   it observes, which must be the same on every run, and CHECKs what it relies on. ROLE(name) is
   the same, for one that takes arguments or that only another case starts. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L
#define MIB (1L << 20)

#define CHECK(condition)                                                       \
    do {                                                                       \
        if (!(condition)) {                                                    \
            printf("line %d: %s (errno %d)\n", __LINE__, #condition, errno);   \
            _exit(99);                                                         \
        }                                                                      \
    } while (0)

#define SHOW(call)                                                             \
    do {                                                                       \
        long shown = (long)(call);                                             \
        printf("%s = %ld (errno %d)\n", #call, shown, shown < 0 ? errno : 0);  \
    } while (0)

static struct { const char *name; void (*run)(void); } cases[64];
static int case_count;
static char **arguments;

#define CASE(case_name)                                                        \
    static void case_name(void);                                               \
    __attribute__((constructor)) static void add_##case_name(void) {           \
        cases[case_count].name = #case_name;                                   \
        cases[case_count++].run = case_name;                                   \
    }                                                                          \
    static void case_name(void)
#define ROLE CASE

static inline void report(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(!WIFEXITED(status) || WEXITSTATUS(status) != 99);
    if (WIFEXITED(status)) printf("child exited with %d\n", WEXITSTATUS(status));
    else printf("child died of signal %d\n", WTERMSIG(status));
}

static inline char *map(long bytes, int protection) {
    char *start = (char *)mmap(0, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static inline pthread_t start(void *(*run)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, 0, run, argument) == 0);
    return thread;
}

/* Uses this much of the calling thread's CPU time, nearly all of it in user mode. */
static inline void compute(long milliseconds) {
    struct timespec begin, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &begin);
    do {
        for (volatile int i = 0; i < 1000000; i = i + 1) {}
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - begin.tv_sec) * 1000 + (now.tv_nsec - begin.tv_nsec) / 1000000 < milliseconds);
}

int main(int count, char **words) {
    struct rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    setvbuf(stdout, 0, _IONBF, 0);
    arguments = words;
    for (int i = 0; count > 1 && i < case_count; i++) {
        if (strcmp(cases[i].name, words[1]) == 0) {
            cases[i].run();
            puts("done");
            return 0;
        }
    }
    CHECK(!"a known case");
}
