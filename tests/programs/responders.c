/* What could go wrong when another thread makes a thread's calls. */
#include "cases.h"

#include <dirent.h>
#include <grp.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>

static int ends[2];
static atomic_int handled, handled_by, finished;

static void note(int signal) {
    handled_by = gettid();
    handled++;
}

static void handle(int signal, int flags) {
    struct sigaction action = {.sa_handler = note, .sa_flags = flags};
    CHECK(sigaction(signal, &action, 0) == 0);
}

/* A socket, since a library OS may serve a pipe itself. One exchange starts the responders. */
static void connect_ends(void) {
    char byte;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(write(ends[1], "x", 1) == 1 && read(ends[0], &byte, 1) == 1);
}

static void *pester(void *thread) {
    while (!finished) {
        pthread_kill((pthread_t)thread, SIGUSR1);
        usleep(5000);
    }
    return 0;
}

CASE(blocked_calls_are_interrupted) {
    char byte;
    connect_ends();
    handle(SIGUSR1, 0);
    pthread_t other = start(pester, (void *)pthread_self());
    long got = read(ends[0], &byte, 1), read_error = errno;
    long ready = poll(&(struct pollfd){ends[0], POLLIN}, 1, -1), poll_error = errno;
    finished = 1;
    pthread_join(other, 0);
    CHECK(got == -1 && read_error == EINTR && ready == -1 && poll_error == EINTR);
}

static void *write_after_signals(void *thread) {
    for (int sent = 1; sent <= 5; sent++) {
        usleep(5000);
        pthread_kill((pthread_t)thread, SIGUSR1);
        while (handled < sent) usleep(1000);
    }
    CHECK(write(ends[1], "y", 1) == 1);
    return 0;
}

CASE(blocked_read_restarts) {
    char byte;
    connect_ends();
    handle(SIGUSR1, SA_RESTART);
    pthread_t other = start(write_after_signals, (void *)pthread_self());
    CHECK(read(ends[0], &byte, 1) == 1 && byte == 'y' && handled == 5);
    pthread_join(other, 0);
}

CASE(sigpipe_goes_to_the_writer) {
    connect_ends();
    handle(SIGPIPE, 0);
    close(ends[0]);
    CHECK(send(ends[1], "x", 1, MSG_NOSIGNAL) == -1 && handled == 0);
    CHECK(write(ends[1], "x", 1) == -1 && errno == EPIPE && handled == 1 && handled_by == gettid());
    signal(SIGPIPE, SIG_DFL);
    puts("about to die");
    SHOW(write(ends[1], "x", 1));
}

static void *read_for_ever(void *unused) {
    char byte;
    return (void *)read(ends[0], &byte, 1);
}

CASE(cancelled_read_takes_nothing) {
    char byte;
    void *result;
    connect_ends();
    pthread_t reader = start(read_for_ever, 0);
    usleep(20000);
    CHECK(pthread_cancel(reader) == 0 && pthread_join(reader, &result) == 0 && result == PTHREAD_CANCELED);
    CHECK(write(ends[1], "z", 1) == 1 && read(ends[0], &byte, 1) == 1 && byte == 'z');
}

CASE(fork_and_exec_beside_a_blocked_read) {
    connect_ends();
    start(read_for_ever, 0);
    usleep(20000);
    pid_t child = fork();
    if (child == 0) connect_ends(), _exit(4);
    report(child);
    execlp("echo", "echo", "replaced", NULL);
}

CASE(only_thread_exits_with_a_status) {
    connect_ends();
    puts("leaving");
    syscall(SYS_exit, 5);
}

static void *outlive(void *first) {
    pthread_join((pthread_t)first, 0);
    usleep(20000);
    puts("last");
    syscall(SYS_exit, 6);
    return 0;
}

CASE(last_thread_exits_with_a_status) {
    connect_ends();
    start(outlive, (void *)pthread_self());
    syscall(SYS_exit, 6);
}

/* The distinct lines that begin with `key` in the status of the process's threads. */
static const char *of_threads(const char *key) {
    static char seen[4096];
    char line[256], path[300];
    seen[0] = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        sprintf(path, "/proc/self/task/%s/status", task->d_name);
        FILE *status = task->d_name[0] == '.' ? 0 : fopen(path, "r");
        while (status && fgets(line, sizeof line, status))
            if (!strncmp(line, key, strlen(key)) && !strstr(seen, line)) strcat(seen, line);
        if (status) fclose(status);
    }
    closedir(tasks);
    return seen;
}

ROLE(drop_privileges) {
    CHECK(close(open("secret", O_CREAT | O_WRONLY, 0600)) == 0);
    connect_ends();
    for (int reader = 0; reader < atoi(arguments[2]); reader++) start(read_for_ever, 0);
    usleep(20000);
    CHECK(setgroups(0, 0) == 0 && setgid(65534) == 0 && setuid(65534) == 0);
    SHOW(open("secret", O_RDONLY));
    /* A responder that has been told to end may need a moment. */
    for (int looks = 0; looks < 500 && strstr(of_threads("Uid:"), "\t0\t"); looks++) usleep(10000);
    fputs(of_threads("Uid:"), stdout);
}

static void *open_as_nobody(void *unused) {
    CHECK(syscall(SYS_setuid, 65534) == 0);
    finished = 1;
    while (finished != 2) usleep(1000);
    SHOW(open("secret", O_RDONLY));
    return 0;
}

/* The raw call changes only its own thread, and the other one starts the next responders. */
ROLE(one_thread_drops_privileges) {
    CHECK(close(open("secret", O_CREAT | O_WRONLY, 0600)) == 0);
    pthread_t other = start(open_as_nobody, 0);
    while (!finished) usleep(1000);
    connect_ends();
    finished = 2;
    pthread_join(other, 0);
    CHECK(open("secret", O_RDONLY) >= 0);
}

ROLE(affinities) {
    connect_ends();
    fputs(of_threads("Cpus_allowed_list:"), stdout);
}

static atomic_int running, most_running;

/* Each thread's work is far shorter than a tick, after which the emulator would preempt it. */
static void *overlap(void *unused) {
    for (int round = 0; round < 50; round++) {
        int now = ++running;
        if (now > most_running) most_running = now;
        for (volatile int i = 0; i < 20000; i++) {}
        running--;
        CHECK(write(ends[1], "", 0) == 0);
    }
    return 0;
}

ROLE(concurrency) {
    pthread_t threads[6];
    connect_ends();
    for (int i = 0; i < 6; i++) threads[i] = start(overlap, 0);
    for (int i = 0; i < 6; i++) pthread_join(threads[i], 0);
    printf("%d\n", most_running);
}

/* Three threads block in a read before the writes that would end them. */
ROLE(three_readers) {
    pthread_t threads[3];
    connect_ends();
    for (int i = 0; i < 3; i++) threads[i] = start(read_for_ever, 0);
    usleep(300000);
    CHECK(write(ends[1], "abc", 3) == 3);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
}

ROLE(writes) {
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    for (int i = 0; i < atoi(arguments[2]); i++) CHECK(write(ends[1], "", 0) == 0);
}

ROLE(clock_reads) {
    struct timespec now;
    for (int i = 0; i < atoi(arguments[2]); i++) clock_gettime(CLOCK_MONOTONIC, &now);
}
