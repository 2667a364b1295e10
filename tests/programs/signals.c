#include "cases.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <ucontext.h>

static sigjmp_buf back;
static volatile long received, stop;
static siginfo_t last;
static int ends[2];

static void on(int signal, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    CHECK(sigaction(signal, &action, 0) == 0);
}

static void count(int signal, siginfo_t *info, void *context) {
    __atomic_add_fetch(&received, 1, __ATOMIC_RELAXED);
    last = *info;
}

static void jump(int signal, siginfo_t *info, void *context) {
    last = *info;
    siglongjmp(back, 1);
}

static sigset_t change(int how, int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    CHECK(sigprocmask(how, &set, 0) == 0);
    return set;
}

static int is_blocked(int signal) {
    sigset_t set;
    sigprocmask(SIG_BLOCK, 0, &set);
    return sigismember(&set, signal);
}

static void alarm_every(long microseconds) {
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    setitimer(ITIMER_REAL, &timer, 0);
}

CASE(guard_pages_with_siglongjmp) {
    volatile char *area = map(1024 * PAGE, PROT_READ | PROT_WRITE);
    static int caught;
    on(SIGSEGV, jump, 0);
    for (long page = 1; page < 1024; page += 2) mprotect((char *)area + page * PAGE, PAGE, page % 4 == 1 ? PROT_NONE : PROT_READ);
    for (volatile long page = 0; page < 1024; page++) {
        if (sigsetjmp(back, 1) == 0) area[page * PAGE + 7] = 1;
        else caught += last.si_addr == area + page * PAGE + 7 && last.si_code == SEGV_ACCERR;
    }
    CHECK(caught == 512);
}

static void open_page(int signal, siginfo_t *info, void *context) {
    received++;
    mprotect((void *)((long)info->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE);
}

CASE(write_barrier_sees_each_page_once) {
    volatile char *area = map(16 * MIB, PROT_READ);
    on(SIGSEGV, open_page, 0);
    for (int round = 0; round < 2; round++)
        for (long at = 0; at < 16 * MIB; at += PAGE) area[at] += 1;
    CHECK(received == 16 * MIB / PAGE);
}

static volatile int deepest = 1 << 30;

static int recurse(int depth) {
    volatile char frame[512];
    frame[0] = depth % 64 ? 0 : getppid();
    return depth < deepest ? recurse(depth + 1) + frame[0] : 0;
}

static void *overflow(void *unused) {
    stack_t stack = {.ss_sp = malloc(MIB), .ss_size = MIB};
    CHECK(sigaltstack(&stack, 0) == 0);
    if (sigsetjmp(back, 1) == 0) recurse(0);
    CHECK(sigaltstack(0, &stack) == 0);
    printf("signal %d, stack flags %d, size %zu\n", last.si_signo, stack.ss_flags, stack.ss_size);
    return 0;
}

CASE(stack_overflow_on_alternate_stack) {
    struct rlimit limit = {4 * MIB, 4 * MIB};
    setrlimit(RLIMIT_STACK, &limit);
    on(SIGSEGV, jump, SA_ONSTACK);
    overflow(0);
    pthread_join(start(overflow, 0), 0);
}

CASE(other_faults) {
    on(SIGILL, jump, 0), on(SIGFPE, jump, 0), on(SIGTRAP, jump, 0), on(SIGBUS, jump, 0);
    volatile char *past_end = mmap(0, PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    for (volatile int kind = 0; kind < 4; kind++) {
        if (sigsetjmp(back, 1)) printf("signal %d, code %d\n", last.si_signo, last.si_code);
        else if (kind == 0) asm volatile("ud2");
        else if (kind == 1) asm volatile("xor %%ecx, %%ecx; div %%ecx" ::: "rax", "rcx", "rdx");
        else if (kind == 2) asm volatile("int3");
        else (void)*past_end;
    }
    SHOW(open((char *)past_end, O_RDONLY));
}

CASE(own_sigsys_handler) {
    struct sigaction old;
    on(SIGSYS, count, SA_RESETHAND);
    compute(60);
    CHECK(received == 0);
    raise(SIGSYS);
    CHECK(received == 1 && last.si_code == SI_TKILL);
    CHECK(sigaction(SIGSYS, 0, &old) == 0 && old.sa_handler == SIG_DFL);
}

static void answer(int signal, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    received += info->si_syscall == SYS_getsid && registers[REG_RAX] == SYS_getsid;
    registers[REG_RAX] = 1234;
}

CASE(own_seccomp_trap) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getsid, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {4, code};
    on(SIGSYS, answer, 0);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    for (int i = 0; i < 3; i++) SHOW(syscall(SYS_getsid, 0));
    CHECK(received == 3);
}

static const int three_signals[] = {SIGUSR1, SIGSYS, SIGSEGV};
#define EACH_SIGNAL for (int i = 0, signal; i < 3 && (signal = three_signals[i]); i++)

CASE(blocked_signals_wait) {
    EACH_SIGNAL {
        sigset_t pending;
        on(signal, count, 0);
        change(SIG_BLOCK, signal);
        raise(signal);
        memset(map(4 * MIB, PROT_READ | PROT_WRITE), 1, 4 * MIB);
        CHECK(sigpending(&pending) == 0 && sigismember(&pending, signal));
        CHECK(received == i && is_blocked(signal));
        change(SIG_UNBLOCK, signal);
        CHECK(received == i + 1 && !is_blocked(signal));
    }
}

CASE(blocked_signals_end_sigwait) {
    EACH_SIGNAL {
        sigset_t set = change(SIG_BLOCK, signal);
        struct timespec no_time = {0, 0};
        kill(getpid(), signal);
        CHECK(sigtimedwait(&set, &last, &no_time) == signal && last.si_pid == getpid());
        SHOW(sigtimedwait(&set, 0, &no_time));
    }
}

CASE(ignoring_discards_a_blocked_signal) {
    EACH_SIGNAL {
        struct sigaction ignore = {.sa_handler = SIG_IGN};
        change(SIG_BLOCK, signal);
        raise(signal);
        sigaction(signal, &ignore, 0);
        on(signal, count, 0);
        change(SIG_UNBLOCK, signal);
        CHECK(received == 0);
    }
}

CASE(waits_with_masks) {
    sigset_t open;
    struct timespec patience = {5, 0};
    struct epoll_event event;
    EACH_SIGNAL {
        on(signal, count, SA_RESTART);
        change(SIG_BLOCK, signal);
        sigfillset(&open);
        sigdelset(&open, signal);
        for (int kind = 0; kind < 4; kind++) {
            received = 0;
            raise(signal);
            int result = kind == 0   ? ppoll(0, 0, &patience, &open)
                         : kind == 1 ? pselect(0, 0, 0, 0, &patience, &open)
                         : kind == 2 ? epoll_pwait(epoll_create1(0), &event, 1, 5000, &open)
                                     : sigsuspend(&open);
            CHECK(result == -1 && errno == EINTR);
            CHECK(received == 1 && is_blocked(signal) && !is_blocked(SIGUSR2));
        }
    }
}

CASE(sigsuspend_never_misses_a_signal) {
    sigset_t none;
    sigemptyset(&none);
    on(SIGALRM, count, 0);
    change(SIG_BLOCK, SIGALRM);
    alarm_every(100);
    for (long i = 1; i <= 2000; i++) CHECK(sigsuspend(&none) == -1 && received == i);
}

static void feed_on_fifth(int signal, siginfo_t *info, void *context) {
    if (++received == 5) CHECK(write(ends[1], "x", 1) == 1);
}

CASE(eintr_and_restart) {
    char byte;
    struct timespec long_time = {100, 0}, left;
    CHECK(pipe(ends) == 0);
    on(SIGALRM, count, 0);
    alarm_every(5000);
    CHECK(read(ends[0], &byte, 1) == -1 && errno == EINTR);
    on(SIGALRM, count, SA_RESTART);
    CHECK(nanosleep(&long_time, &left) == -1 && errno == EINTR && left.tv_sec > 50);
    CHECK(poll(0, 0, -1) == -1 && errno == EINTR);
    received = 0;
    on(SIGALRM, feed_on_fifth, SA_RESTART);
    CHECK(read(ends[0], &byte, 1) == 1 && received >= 5);
}

CASE(jump_out_of_a_blocked_call) {
    static int jumps;
    char byte;
    CHECK(pipe(ends) == 0);
    on(SIGALRM, jump, 0);
    if (sigsetjmp(back, 1) == 0) alarm_every(200);
    if (++jumps < 500) CHECK(read(ends[0], &byte, 1) == 2);
    signal(SIGALRM, SIG_IGN);
}

CASE(no_stray_eintr) {
    for (int i = 0; i < 100; i++) {
        compute(1);
        CHECK(poll(0, 0, 1) == 0 && usleep(50) == 0);
    }
}

static void clobber(int signal, siginfo_t *info, void *context) {
    int saved = errno;
    asm volatile("pcmpeqd %%xmm0, %%xmm0; pxor %%xmm15, %%xmm15" ::: "xmm0", "xmm15");
    getppid();
    errno = saved;
    count(signal, info, context);
}

#define AROUND_A_SYSCALL(move, low, high)                                                     \
    asm volatile(move " (%[in]), %%" low "; " move " 32(%[in]), %%" high ";"                  \
                 "mov (%[in]), %%rdx; mov 8(%[in]), %%r8; mov 16(%[in]), %%r10;"              \
                 "stc; mov $110, %%eax; syscall; setc %[carry];"                              \
                 move " %%" low ", (%[out]); " move " %%" high ", 32(%[out]);"                \
                 "mov %%rdx, 64(%[out]); mov %%r8, 72(%[out]); mov %%r10, 80(%[out])"         \
                 : [carry] "=m"(carry), "=&a"(result)                                         \
                 : [in] "r"(in), [out] "r"(out)                                               \
                 : "rcx", "rdx", "r8", "r10", "r11", "xmm0", "xmm15", "memory", "cc")

static void *keep_registers(void *seed) {
    long parent = getppid(), result, wide = __builtin_cpu_supports("avx");
    for (uint64_t round = (uint64_t)seed; !stop; round++) {
        uint64_t in[8], out[11];
        char carry;
        for (int i = 0; i < 8; i++) in[i] = round * 0x9e3779b97f4a7c15 + i;
        if (wide) AROUND_A_SYSCALL("vmovdqu", "ymm0", "ymm15");
        else AROUND_A_SYSCALL("movdqu", "xmm0", "xmm15");
        CHECK(result == parent && carry && !memcmp(in, out + 8, 24));
        CHECK(!memcmp(in, out, wide ? 32 : 16) && !memcmp(in + 4, out + 4, wide ? 32 : 16));
    }
    return 0;
}

CASE(storm_keeps_registers) {
    pthread_t threads[3];
    on(SIGRTMIN, clobber, 0);
    on(SIGALRM, clobber, SA_RESTART);
    for (long i = 0; i < 3; i++) threads[i] = start(keep_registers, (void *)(i << 40));
    alarm_every(150);
    for (int sent = 0; sent < 9000; sent++) {
        while (pthread_kill(threads[sent % 3], SIGRTMIN) != 0) sched_yield();
        if (sent % 30 == 0) usleep(20);
    }
    while (received < 10000) usleep(100);
    stop = 1;
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
}

static void in_order(int signal, siginfo_t *info, void *context) {
    CHECK(info->si_value.sival_int == received++);
}

static void *call_until_all_came(void *unused) {
    while (received < 5000) getppid();
    return 0;
}

CASE(queued_signals_come_once_in_order) {
    on(SIGRTMIN, in_order, 0);
    pthread_t thread = start(call_until_all_came, 0);
    for (int i = 0; i < 5000; i++)
        while (pthread_sigqueue(thread, SIGRTMIN, (union sigval){.sival_int = i}) != 0) sched_yield();
    pthread_join(thread, 0);
}

static ucontext_t outer, inner;

static void coroutine(void) {
    for (;;) raise(SIGUSR1), swapcontext(&inner, &outer);
}

CASE(coroutine_on_a_heap_stack) {
    on(SIGUSR1, count, 0);
    char *stacks = map(32 * MIB, PROT_READ | PROT_WRITE);
    for (long at = 0; at < 32 * MIB; at += 8 * PAGE) {
        getcontext(&inner);
        inner.uc_stack = (stack_t){.ss_sp = stacks + at, .ss_size = 8 * PAGE};
        makecontext(&inner, coroutine, 0);
        swapcontext(&outer, &inner);
    }
    CHECK(received == 1024);
}

CASE(bad_pointers) {
    void *volatile bad = (void *)8;
    CHECK(pipe(ends) == 0);
    SHOW(syscall(SYS_rt_sigaction, SIGUSR1, bad, 0, 8));
    SHOW(syscall(SYS_rt_sigaction, SIGKILL, &last, 0, 8));
    SHOW(syscall(SYS_rt_sigprocmask, SIG_BLOCK, bad, 0, 8));
    SHOW(syscall(SYS_rt_sigprocmask, 77, &last, 0, 8));
    SHOW(syscall(SYS_rt_sigsuspend, bad, 8));
    SHOW(syscall(SYS_sigaltstack, bad, 0));
    SHOW(syscall(SYS_writev, ends[1], bad, 3));
    SHOW(syscall(SYS_open, bad, 0));
    SHOW(syscall(SYS_execve, bad, 0, 0));
    SHOW(syscall(SYS_execve, "/bin/true", bad, 0));
    SHOW(syscall(SYS_clone3, bad, 64));
    SHOW(syscall(999));
    SHOW(syscall(1025));
}

CASE(dies_of_a_fault) {
    puts("before");
    *(volatile char *)map(PAGE, PROT_NONE) = 1;
}

CASE(dies_of_a_blocked_fault) {
    on(SIGSEGV, jump, 0);
    change(SIG_BLOCK, SIGSEGV);
    dies_of_a_fault();
}

CASE(dies_of_abort) { puts("before"), abort(); }
CASE(dies_of_sigsys) { puts("before"), raise(SIGSYS); }
CASE(dies_of_sigterm) { puts("before"), raise(SIGTERM); }

CASE(dies_of_sigpipe) {
    CHECK(pipe(ends) == 0);
    puts("before");
    close(ends[0]);
    SHOW(write(ends[1], "x", 1));
}
