/* soak SECONDS: threads, forks and signals until the time is up. Every half second the main thread
 * prints the rounds done, its resident KiB and its mappings. A wrong result exits with 99. */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                     \
    do {                                                                     \
        if (!(condition)) {                                                  \
            dprintf(2, "line %d: %s (errno %d)\n", __LINE__, #condition, errno); \
            _exit(99);                                                       \
        }                                                                    \
    } while (0)
#define RETRY TEMP_FAILURE_RETRY

enum { CHORES = 5, MESSAGE = 9000, MAPPED = 1 << 20 };
static atomic_long rounds[CHORES];
static atomic_int stopping;
static __thread volatile sig_atomic_t broken_pipes;

static void on_signal(int signal) {
    int saved = errno;
    broken_pipes += signal == SIGPIPE;
    CHECK(getppid() > 0);
    errno = saved;
}

static void *echo(void *fd) {
    char data[MESSAGE];
    for (long got; (got = RETRY(read((long)fd, data, sizeof data))) != 0;)
        CHECK(got > 0 && RETRY(write((long)fd, data, got)) == got);
    return NULL;
}

static void converse(long round) {
    int ends[2];
    pthread_t other;
    char sent[MESSAGE], got[MESSAGE];
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    CHECK(pthread_create(&other, NULL, echo, (void *)(long)ends[1]) == 0);
    for (int turn = 0; turn < 5; turn++) {
        memset(sent, round + turn, sizeof sent);
        CHECK(RETRY(write(ends[0], sent, sizeof sent)) == sizeof sent);
        CHECK(RETRY(read(ends[0], got, sizeof got)) == sizeof got && !memcmp(sent, got, sizeof got));
    }
    CHECK(shutdown(ends[0], SHUT_WR) == 0 && pthread_join(other, NULL) == 0);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static void break_pipe(long round) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    CHECK(shutdown(ends[0], SHUT_WR) == 0);
    broken_pipes = 0;
    CHECK(RETRY(write(ends[0], "x", 1)) == -1 && errno == EPIPE && broken_pipes == 1);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
    usleep(1000);
}

static void have_child(long round) {
    char *words[] = {"/bin/true", NULL};
    pid_t child;
    int status;
    if (round % 3 == 0) {
        CHECK(posix_spawn(&child, words[0], NULL, NULL, words, environ) == 0);
    } else if ((child = fork()) == 0) {
        break_pipe(round);
        if (round % 3 == 1) execv(words[0], words);
        _exit(7);
    }
    CHECK(child > 0 && RETRY(waitpid(child, &status, 0)) == child);
    CHECK(status == (round % 3 == 2 ? 7 << 8 : 0));
}

static void cancel_reader(long round) {
    int ends[2];
    pthread_t reader;
    void *result;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    CHECK(pthread_create(&reader, NULL, echo, (void *)(long)ends[0]) == 0);
    usleep(round % 20 * 100);
    CHECK(pthread_cancel(reader) == 0 && pthread_join(reader, &result) == 0);
    CHECK(result == PTHREAD_CANCELED && close(ends[0]) == 0 && close(ends[1]) == 0);
}

static void use_memory(long round) {
    long *data = mmap(NULL, MAPPED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED);
    for (long word = 0; word < MAPPED / 8; word += 512) data[word] = word + round;
    for (long word = 0; word < MAPPED / 8; word += 512) CHECK(data[word] == word + round);
    CHECK(munmap(data, MAPPED) == 0);
    usleep(20000);
}

static void *repeat(void *index) {
    void (*chores[CHORES])(long) = {converse, break_pipe, have_child, cancel_reader, use_memory};
    while (!stopping) chores[(long)index](rounds[(long)index]++);
    return NULL;
}

/* The rounds are the slowest chore's, so that one stuck thread shows. */
static void report(void) {
    long least = rounds[0], resident_kib = 0, mappings = 0;
    char line[512];
    for (int chore = 1; chore < CHORES; chore++) least = rounds[chore] < least ? rounds[chore] : least;
    FILE *file = fopen("/proc/self/status", "re");
    CHECK(file);
    while (fgets(line, sizeof line, file)) sscanf(line, "VmRSS: %ld", &resident_kib);
    CHECK(fclose(file) == 0 && (file = fopen("/proc/self/maps", "re")));
    while (fgets(line, sizeof line, file)) mappings++;
    fclose(file);
    printf("%ld %ld %ld\n", least, resident_kib, mappings);
    fflush(stdout);
}

int main(int argc, char **argv) {
    struct sigaction restarting = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    struct sigaction interrupting = {.sa_handler = on_signal};
    sigaction(SIGALRM, &restarting, NULL);
    sigaction(SIGUSR1, &restarting, NULL);
    sigaction(SIGUSR2, &interrupting, NULL);
    sigaction(SIGPIPE, &interrupting, NULL);
    sigaction(SIGCHLD, &interrupting, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    /* An enclave's fork pays for all that is mapped, so little is. */
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    CHECK(pthread_setattr_default_np(&small) == 0 && mallopt(M_ARENA_MAX, 1));
    pthread_t threads[CHORES];
    for (long chore = 0; chore < CHORES; chore++) CHECK(pthread_create(&threads[chore], NULL, repeat, (void *)chore) == 0);
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long sent = 0, reports = 0; reports < 2 * atol(argv[1]); sent++) {
        CHECK(pthread_kill(threads[sent % CHORES], sent % 2 ? SIGUSR1 : SIGUSR2) == 0);
        usleep(500);
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (2 * (now.tv_sec - start.tv_sec + (now.tv_nsec - start.tv_nsec) / 1e9) > reports + 1) report(), reports++;
    }
    stopping = 1;
    for (int chore = 0; chore < CHORES; chore++) CHECK(pthread_join(threads[chore], NULL) == 0);
}
