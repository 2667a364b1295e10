/* Usage: tasks WHAT COUNT [THREADS]. Does one thing COUNT times, in each of THREADS threads, and
 * prints the nanoseconds that each time took. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char *what;
static int count;

static void check(int succeeded) {
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

static void *nothing(void *unused) { return unused; }

static void thread(int unused) {
    pthread_t other;
    check(!pthread_create(&other, NULL, nothing, NULL) && !pthread_join(other, NULL));
}

static void child(int unused) {
    pid_t pid = fork();
    if (pid == 0)
        _exit(0);
    check(pid > 0 && waitpid(pid, NULL, 0) == pid);
}

static void one_pipe(int unused) {
    int ends[2];
    check(!pipe(ends) && !close(ends[0]) && !close(ends[1]));
}

static void pair(int unused) {
    int ends[2];
    check(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && !close(ends[0]) && !close(ends[1]));
}

static void parent_id(int unused) { getppid(); }

static void descriptor(int file) { check(lseek(file, 0, SEEK_SET) == 0); }

static void read_byte(int file) {
    char byte;
    check(pread(file, &byte, 1, 0) == 1);
}

static void path(int unused) {
    struct stat status;
    check(!stat("/dev/zero", &status));
}

static const struct {
    const char *name;
    void (*once)(int file);
} TASKS[] = {{"thread", thread},     {"fork", child},       {"pipe", one_pipe},  {"socketpair", pair},
             {"getppid", parent_id}, {"lseek", descriptor}, {"read", read_byte}, {"stat", path}};

static void *repeat(void *task) {
    int file = open("/dev/zero", O_RDONLY);
    for (int done = 0; done < count; done++)
        TASKS[(size_t)task].once(file);
    return NULL;
}

int main(int argc, char **argv) {
    size_t task = 0, tasks = sizeof TASKS / sizeof *TASKS;
    while (argc > 2 && task < tasks && strcmp(argv[1], TASKS[task].name))
        task++;
    int threads = argc > 3 ? atoi(argv[3]) : 1;
    if (argc < 3 || task == tasks || threads < 1 || threads > 64) {
        fputs("usage: tasks WHAT COUNT [THREADS]\n", stderr);
        return 2;
    }
    what = argv[1], count = atoi(argv[2]);
    pthread_t others[64];
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int n = 1; n < threads; n++)
        check(!pthread_create(&others[n], NULL, repeat, (void *)task));
    repeat((void *)task);
    for (int n = 1; n < threads; n++)
        pthread_join(others[n], NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.1f\n", ((end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec) / count);
    return 0;
}
