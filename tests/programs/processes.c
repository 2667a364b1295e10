#include "cases.h"
#include <dirent.h>
#include <grp.h>
#include <linux/sched.h>
#include <sched.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define IN_CHILD(work)                       \
    do {                                     \
        pid_t child = fork();                \
        if (child == 0) { work; _exit(98); } \
        report(child);                       \
    } while (0)
#define DESCRIBE ((char *[]){"another name", "describe", "", "two words", 0})

static char *const no_variables[] = {0};
static volatile int shared;

static void show_file(const char *path) {
    char text[4096];
    int fd = open(path, O_RDONLY), length = read(fd, text, sizeof text);
    for (int i = 0; i < length; i++) putchar(text[i] ? text[i] : '|');
    putchar('\n');
    close(fd);
}

static void write_file(const char *path, const char *text, int mode) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
    CHECK(write(fd, text, strlen(text)) >= 0 && close(fd) == 0);
}

ROLE(describe) {
    char path[4096] = "";
    sigset_t mask;
    for (char **word = arguments; *word; word++) printf("argument '%s'\n", *word);
    for (char **variable = environ; *variable; variable++) printf("variable '%s'\n", *variable);
    CHECK(readlink("/proc/self/exe", path, sizeof path) > 0);
    printf("executable %s, run as %s\n", path, (char *)getauxval(AT_EXECFN));
    show_file("/proc/self/cmdline");
    for (int fd = 0; fd < 1100; fd++)
        if (fcntl(fd, F_GETFD) >= 0) printf("descriptor %d\n", fd);
    sigprocmask(SIG_BLOCK, 0, &mask);
    for (int signal = 1; signal < 32; signal++) {
        struct sigaction action;
        sigaction(signal, 0, &action);
        if (sigismember(&mask, signal)) printf("blocked %d\n", signal);
        if (action.sa_handler != SIG_DFL) printf("not default %d\n", signal);
    }
}

CASE(exit_status) { puts("before"), exit(42); }

CASE(own_name_and_file) {
    struct stat by_link, by_name;
    char part[4];
    show_file("/proc/self/comm");
    CHECK(fstat(open("/proc/self/exe", O_RDONLY), &by_link) == 0 && stat(arguments[0], &by_name) == 0);
    CHECK(by_link.st_ino == by_name.st_ino);
    SHOW(readlink("/proc/self/exe", part, sizeof part));
    puts(realpath("/proc/self/exe", 0));
    execve("/proc/self/exe", DESCRIBE, (char *[]){"A=1", "not a variable", "A=2", 0});
}

CASE(listed_descriptors) {
    const char *folders[] = {"/proc/self/fd", "/dev/fd", "/proc/thread-self/fdinfo"};
    for (int i = 0; i < 3; i++) {
        DIR *folder = opendir(folders[i]);
        for (struct dirent *entry; (entry = readdir(folder));) puts(entry->d_name);
        closedir(folder);
    }
    write_file("1022", "", 0644);
    DIR *folder = opendir(".");
    for (struct dirent *entry; (entry = readdir(folder));) shared += !strcmp(entry->d_name, "1022");
    CHECK(shared == 1);
}

CASE(fork_and_vfork) {
    IN_CHILD(shared = 1; _exit(3));
    CHECK(shared == 0);
    for (int round = 1; round <= 20; round++) {
        pid_t child = vfork();
        if (child == 0) shared++, _exit(4);
        report(child);
        CHECK(shared == round);
    }
}

CASE(spawning) {
    pid_t child;
    CHECK(posix_spawn(&child, arguments[0], 0, 0, DESCRIBE, no_variables) == 0);
    report(child);
    SHOW(posix_spawn(&child, "/no/such/file", 0, 0, DESCRIBE, no_variables));
    SHOW(system("echo from a shell | tr a-z A-Z; exit 5"));
}

static int set_shared(void *unused) { return shared = 6; }

CASE(clone_by_hand) {
    int pidfd = -1;
    struct clone_args how = {.flags = CLONE_PIDFD, .pidfd = (long)&pidfd, .exit_signal = SIGCHLD};
    pid_t child = syscall(SYS_clone3, &how, sizeof how);
    if (child == 0) _exit(7);
    if (child > 0) report(child);
    SHOW(pidfd);
    char *stack = map(MIB, PROT_READ | PROT_WRITE) + MIB;
    report(clone(set_shared, stack, SIGCHLD, 0));
    CHECK(shared == 0);
    report(clone(set_shared, stack, CLONE_VM | SIGCHLD, 0));
    CHECK(shared == 6);
}

CASE(exec_keeps_masks_and_ignored_signals) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, 0);
    signal(SIGSYS, SIG_IGN), signal(SIGHUP, SIG_IGN), signal(SIGUSR1, exit), signal(SIGSEGV, exit);
    SHOW(open("/dev/null", O_RDONLY | O_CLOEXEC));
    SHOW(open("/dev/null", O_RDONLY));
    execve(arguments[0], DESCRIBE, no_variables);
}

static void *exec_self(void *unused) {
    return (void *)(long)execve(arguments[0], DESCRIBE, no_variables);
}

CASE(exec_from_a_thread) { pthread_join(start(exec_self, 0), 0); }

CASE(exec_with_standard_input_closed) { close(0), exec_self(0); }

CASE(scripts) {
    char line[4200];
    snprintf(line, sizeof line, "#! %s \t describe  \n", arguments[0]);
    write_file("inner", line, 0755);
    write_file("outer", "#!./inner one argument\n", 0755);
    write_file("unended", "#!/bin/echo hello", 0755);
    write_file("shell", "#!/bin/sh -e\necho \"$0\" \"$@\"; cat /proc/$$/comm\n", 0755);
    char *names[] = {"inner", "./outer", "unended", "./shell"};
    for (int i = 0; i < 4; i++) IN_CHILD(execve(names[i], DESCRIBE, no_variables));
    IN_CHILD(SHOW(fexecve(open("inner", O_RDONLY), DESCRIBE, no_variables)));
    IN_CHILD(SHOW(fexecve(open("inner", O_RDONLY | O_CLOEXEC), DESCRIBE, no_variables)));
}

CASE(exec_by_descriptor) {
    IN_CHILD(fexecve(open(arguments[0], O_RDONLY | O_CLOEXEC), DESCRIBE, no_variables));
    IN_CHILD(fexecve(open(arguments[0], O_PATH), DESCRIBE, no_variables));
    int copy = memfd_create("copy", MFD_CLOEXEC), original = open(arguments[0], O_RDONLY | O_CLOEXEC);
    char block[4096];
    for (long length; (length = read(original, block, sizeof block)) > 0;) CHECK(write(copy, block, length) == length);
    IN_CHILD(fexecve(copy, DESCRIBE, no_variables));
}

CASE(failing_execs) {
    char *huge = memset(calloc(MIB, 1), 'x', MIB - 1);
    write_file("plain", "#!/bin/sh\n", 0644);
    write_file("text", "no first line\n", 0755);
    write_file("empty", "", 0755);
    write_file("orphan", "#!/no/such/file\n", 0755);
    write_file("loop", "#!./loop\n", 0755);
    write_file("cut", "\177ELF\2\1\1", 0755);
    char *names[] = {"missing", "plain", "text", "empty", "orphan", "loop", "cut", ".", "", "text/x"};
    for (int i = 0; i < 10; i++) SHOW(execve(names[i], DESCRIBE, no_variables));
    SHOW(execve(arguments[0], (char *[]){huge, 0}, no_variables));
    SHOW(syscall(SYS_execveat, AT_FDCWD, arguments[0], DESCRIBE, no_variables, 0x4000000));
    exec_self(0);
}

CASE(closing_and_taking_every_descriptor) {
    SHOW(syscall(SYS_close_range, 3, ~0U, 0));
    for (int fd = 3; fd < 1100; fd++) CHECK(close(fd) == -1 && errno == EBADF);
    for (int fd = 1023; fd > 1010; fd--) CHECK(dup2(1, fd) == fd && write(fd, ".", 1) == 1);
    IN_CHILD(exec_self(0));
    SHOW(syscall(SYS_close_range, 3, ~0U, 4 /* CLOSE_RANGE_CLOEXEC */));
    exec_self(0);
}

CASE(closed_descriptors_in_any_argument) {
    struct stat status;
    struct epoll_event event = {EPOLLIN};
    int set = epoll_create1(0);
    for (int fd = 1000; fd < 1024; fd++) {
        CHECK(fstatat(fd, "", &status, AT_EMPTY_PATH) == -1 && errno == EBADF);
        CHECK(openat(fd, "name", O_RDONLY) == -1 && errno == EBADF);
        CHECK(fstatat(fd, "/", &status, 0) == 0);
        CHECK(sendfile(1, fd, 0, 1) == -1 && errno == EBADF);
        CHECK(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) == -1 && errno == EBADF);
    }
}

CASE(taking_descriptors_upwards) {
    for (int fd = 1000; fd < 1024; fd++) CHECK(dup2(1, fd) == fd);
    exec_self(0);
}

CASE(dropping_privileges) {
    if (geteuid() == 0) CHECK(setgroups(0, 0) == 0 && setgid(65534) == 0 && setuid(65534) == 0);
    IN_CHILD(exec_self(0));
    exec_self(0);
}

static void *one_call(void *unused) { return (void *)(long)getppid(); }

static void *churn(void *unused) {
    for (int i = 0; i < 1500; i++) pthread_join(start(one_call, 0), 0);
    return 0;
}

CASE(thread_churn) {
    pthread_t threads[] = {start(churn, 0), start(churn, 0), start(churn, 0)};
    for (int i = 0; i < 20; i++) IN_CHILD(pthread_join(start(one_call, 0), 0); _exit(0));
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
}

static void *outlive(void *main_thread) {
    pthread_join((pthread_t)main_thread, 0);
    puts("still here");
    return 0;
}

CASE(main_thread_exits_first) {
    start(outlive, (void *)pthread_self());
    pthread_exit(0);
}

CASE(killed_children) {
    for (int round = 0; round < 20; round++) {
        pid_t child = fork();
        while (child == 0) round % 2 ? getppid() : execl(arguments[0], "busy", "busy", NULL);
        usleep(round * 100);
        kill(child, SIGKILL);
        report(child);
    }
}

ROLE(busy) {
    for (;;) getppid();
}
