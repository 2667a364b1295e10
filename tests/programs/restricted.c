/* Programs that restrict or inspect themselves. The cases work under the interposer, and the roles
   cannot. */
#include "cases.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>

#define BYTES (24 * MIB)

static char *filled(long seed) {
    char *area = map(BYTES, PROT_READ | PROT_WRITE);
    for (long at = 0; at < BYTES; at += 8) *(long *)(area + at) = at + seed;
    return area;
}

/* A child that waits until `*release` is closed, and then compares `area` with `expected`. */
static pid_t waiting_child(int *release, char *area, char *expected) {
    int ends[2];
    char nothing;
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        CHECK(read(ends[0], &nothing, 1) == 0 && memcmp(area, expected, BYTES) == 0);
        _exit(0);
    }
    *release = ends[1];
    return child;
}

CASE(memory_of_another_process) {
    char *area = filled(1), *copy = map(BYTES, PROT_READ | PROT_WRITE), *fresh = filled(2);
    int release;
    pid_t child = waiting_child(&release, area, fresh);
    struct iovec here[] = {{copy, 5}, {0, 0}, {copy + 5, BYTES - 5}};
    struct iovec there[] = {{area, BYTES / 2 + 3}, {area + BYTES / 2 + 3, BYTES / 2 - 3}};
    SHOW(process_vm_readv(child, here, 3, there, 2, 0));
    CHECK(memcmp(copy, area, BYTES) == 0);
    SHOW(process_vm_writev(child, &(struct iovec){fresh, BYTES}, 1, there, 2, 0));
    close(release);
    report(child);
}

CASE(memory_that_another_process_protects) {
    char *area = filled(1), *copy = map(BYTES, PROT_READ | PROT_WRITE), *none = map(BYTES, PROT_NONE);
    int release, reached = 0;
    CHECK(mprotect(area, BYTES, PROT_READ) == 0);
    pid_t child = waiting_child(&release, area, area);
    struct iovec here = {copy, BYTES}, there[] = {{area, BYTES / 2}, {none, BYTES / 2}};
    SHOW(process_vm_readv(child, &here, 1, there, 2, 0));
    here.iov_len = PAGE; /* The emulator pages in all of a buffer, for each call. */
    for (long at = 0; at < 2 * MIB; at += PAGE) {
        reached += process_vm_readv(child, &here, 1, &(struct iovec){none + at, 1}, 1, 0) != -1;
        reached += process_vm_writev(child, &here, 1, &(struct iovec){area + at, 1}, 1, 0) != -1;
    }
    SHOW(reached);
    close(release);
    report(child);
}

CASE(own_memory) {
    char *area = filled(1), *copy = map(BYTES, PROT_READ | PROT_WRITE);
    struct iovec here = {copy, BYTES}, there = {area, BYTES};
    SHOW(process_vm_readv(getpid(), &here, 1, &there, 1, 0));
    CHECK(memcmp(copy, area, BYTES) == 0);
}

CASE(packet_filter_in_cold_memory) {
    char *area = map(BYTES, PROT_READ | PROT_WRITE);
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    for (long at = 0; at < BYTES; at += PAGE)
        *(struct sock_filter *)(area + at) = (struct sock_filter)BPF_STMT(BPF_RET, 0);
    for (long at = 0; at < 2 * MIB; at += PAGE) {
        struct sock_fprog program = {1, (struct sock_filter *)(area + at)};
        CHECK(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0);
    }
}

ROLE(use_the_address_space) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    printf("limits %ld %ld\n", (long)limit.rlim_cur, (long)limit.rlim_max);
    map(100 * MIB, PROT_READ | PROT_WRITE);
    SHOW(mmap(0, 400 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

CASE(limited_address_space) {
    struct rlimit limit = {150 * MIB, 200 * MIB};
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    map(10 * MIB, PROT_READ | PROT_WRITE);
    execl(arguments[0], arguments[0], "use_the_address_space", NULL);
    CHECK(!"reached");
}

static void filter_with(int call, unsigned action, unsigned otherwise) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
        BPF_STMT(BPF_RET, action),
        BPF_STMT(BPF_RET, otherwise),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){4, code}) == 0);
}

static void forbid(int call) { filter_with(call, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW); }

CASE(filter_that_leaves_the_interposer_alone) {
    SHOW(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, 0));
    forbid(SYS_execveat);
    filter_with(SYS_getsid, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
    filled(1);
    SHOW(getsid(0));
}

ROLE(filter_of_few_calls) {
    filter_with(SYS_exit_group, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    _exit(0);
}

ROLE(filter_of_clocks) { forbid(SYS_clock_gettime); }

ROLE(filter_then_exec) {
    forbid(SYS_execveat);
    execl("/bin/true", "true", NULL);
}

ROLE(filter_then_fork) {
    forbid(SYS_timer_create);
    pid_t child = fork();
    if (child == 0) _exit(0);
    report(child);
}

ROLE(strict) {
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) exit(1);
    syscall(SYS_exit, 0);
}

ROLE(no_time_stamps) { CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0); }

ROLE(traced_child) {
    int status;
    pid_t child = fork();
    if (child == 0) _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) != 0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

ROLE(attaching) {
    int release;
    char *area = filled(1);
    pid_t child = waiting_child(&release, area, area);
    CHECK(ptrace(PTRACE_SEIZE, child, 0, 0) == 0);
}
