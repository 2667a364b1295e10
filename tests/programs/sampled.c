// Events whose stacks are known, in the places where they are awkward to sample.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noipa))
#define MIB (1L << 20)

static volatile long sink;

// The three have frames of one size, so that only their stacks tell them apart.
#define TAKES_TURNS(name)                   \
    KEPT void name(int clock) {             \
        struct timespec now;                \
        if (clock)                          \
            clock_gettime(CLOCK_MONOTONIC, &now); \
        else                                \
            sink += syscall(SYS_getppid);   \
        sink++;                             \
    }
TAKES_TURNS(five)
TAKES_TURNS(two)
TAKES_TURNS(one)

KEPT void rare(void) { sink += syscall(SYS_getpgid, 0); }

KEPT void take_turns(int clock) {
    for (int turn = 0; turn < 100000; turn++) {
        (turn % 8 < 5 ? five : turn % 8 < 7 ? two : one)(clock);
        if (turn == 90000) rare();
    }
}

#define TOUCHES(name, mebibytes)                                                              \
    KEPT void name(void) {                                                                    \
        volatile char *pages =                                                                \
            mmap(0, mebibytes * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);          \
        for (long at = 0; at < mebibytes * MIB; at += 4096) sink += pages[at];                \
    }
TOUCHES(touches_much, 96)
TOUCHES(touches_little, 32)

#define CALLS(name) KEPT void name(void) { sink += syscall(SYS_getsid, 0); }
CALLS(in_child)
CALLS(after_exec)
CALLS(in_thread)
CALLS(in_handler)
CALLS(in_coroutine)
CALLS(below_a_file)

KEPT void raw(void) {
    long result = SYS_getsid;
    asm volatile("syscall" : "+a"(result) : "D"(0L) : "rcx", "r11");
    sink += result;
}

KEPT void with_buffer(void) {
    volatile char buffer[65536];
    buffer[0] = syscall(SYS_getsid, 0);
    sink += buffer[0];
}

static void *thread_main(void *unused) {
    in_thread();
    return unused;
}

static void handler(int number) {
    in_handler();
    sink += number;
}

// It ends at a page that cannot be read.
static stack_t guarded_stack(void) {
    char *start = mmap(0, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start + MIB / 2, MIB / 2, PROT_NONE);
    return (stack_t){.ss_sp = start, .ss_size = MIB / 2};
}

KEPT void places(char *program) {
    raw();
    with_buffer();

    pthread_t thread;
    pthread_create(&thread, 0, thread_main, 0);
    pthread_join(thread, 0);

    stack_t stack = guarded_stack();
    sigaltstack(&stack, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, 0);
    raise(SIGUSR1);

    ucontext_t back, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = guarded_stack();
    coroutine.uc_link = &back;
    makecontext(&coroutine, in_coroutine, 0);
    swapcontext(&back, &coroutine);

    // Reading on from this stack, into an empty file, raises SIGBUS.
    getcontext(&coroutine);
    coroutine.uc_stack = stack = guarded_stack();
    mmap(stack.ss_sp + stack.ss_size, 4096, PROT_READ, MAP_SHARED | MAP_FIXED,
         syscall(SYS_memfd_create, "empty", 0), 0);
    makecontext(&coroutine, below_a_file, 0);
    swapcontext(&back, &coroutine);

    if (fork() == 0) {
        in_child();
        for (long round = 0; round < 2000000; round++) sink += round; // A tick follows a long gap.
        execl(program, program, "again", NULL);
        _exit(1);
    }
    wait(0);
}

// Each library is likely to get the addresses of the one before it.
KEPT void load(char **libraries) {
    for (; *libraries; libraries++) {
        void *library = dlopen(*libraries, RTLD_NOW);
        ((long (*)(void))dlsym(library, "enter"))();
        dlclose(library);
    }
}

KEPT void hold(const char *secret) {
    char copy[256];
    strncpy(copy, secret, sizeof copy - 1);
    asm volatile("" : : "r"(copy) : "memory");
    take_turns(0);
    asm volatile("" : : "r"(copy) : "memory");
}

int main(int count, char **words) {
    const char *role = words[1];
    if (!strcmp(role, "calls")) take_turns(0);
    if (!strcmp(role, "clock")) take_turns(1);
    if (!strcmp(role, "pages")) touches_much(), touches_little();
    if (!strcmp(role, "places")) places(words[0]);
    if (!strcmp(role, "again")) after_exec();
    if (!strcmp(role, "load")) load(words + 2);
    if (!strcmp(role, "secret")) hold(getenv("SECRET"));
    return 0;
}
