/* Calls libvault.cc in every way that a function can be called and left. */
#include <csetjmp>
#include <dlfcn.h>
#include <execinfo.h>
#include <immintrin.h>
#include <stdexcept>
#include <ucontext.h>

#include "cases.h"

extern "C" {
long vault_add(long), vault_syscalls(long), vault_nested(long), vault_chosen(long);
void vault_call(void (*)(void)), vault_throw(void), vault_catch(void), vault_jump(jmp_buf);
long double vault_sum(int, ...);
__m256d vault_wide(__m256d, __m256d);
}

static void *hundred(void *) {
    for (int i = 0; i < 100; i++) CHECK(vault_syscalls(2) == 2 && getppid());
    return 0;
}

CASE(threads) {
    pthread_t all[4];
    for (auto &thread : all) thread = start(hundred, 0);
    for (auto thread : all) pthread_join(thread, 0);
}

ROLE(plain) { hundred(0); }

CASE(fork_and_exec) {
    hundred(0);
    pid_t child = fork();
    if (child == 0) {
        hundred(0);
        execl(arguments[0], arguments[0], "plain", NULL);
    }
    report(child);
}

CASE(looked_up) {
    auto add = (long (*)(long))dlsym(RTLD_DEFAULT, "vault_add");
    CHECK(add == vault_add && add(1) == 2 && vault_add(2) == 3);
}

CASE(nested) { CHECK(vault_nested(50) == 51 && vault_add(1) == 2); }

CASE(chosen) {
    auto found = (long (*)(long))dlsym(RTLD_DEFAULT, "vault_chosen");
    CHECK(vault_chosen(4) == 8 && vault_chosen(5) == 10 && found(6) == 12);
}

__attribute__((target("avx"))) static void multiply(void) {
    __m256d product = vault_wide(__m256d{1, 2, 3, 4}, __m256d{5, 6, 7, 8});
    CHECK(product[0] == 5 && product[1] == 12 && product[2] == 21 && product[3] == 32);
}

CASE(registers) {
    printf("%La\n", vault_sum(10, 1L, .1, 2L, .2, 3L, .3, 4L, .4, 5L, .5, 6L, .6, 7L, .7, 8L, .8,
                              9L, .9, 10L, 1.1));
    multiply();
}

CASE(exceptions) {
    for (int i = 0; i < 3; i++) {
        try {
            vault_throw();
        } catch (const std::exception &error) {
            puts(error.what());
        }
        vault_catch();
    }
}

CASE(jumps) {
    static jmp_buf back;
    for (volatile int i = 0; i < 5; i = i + 1) {
        if (!setjmp(back)) vault_jump(back);
        if (i % 2) getppid();
    }
}

CASE(cancelled) {
    auto wait = [](void *) -> void * {
        struct Loud { ~Loud() { puts("unwound"); } } loud;
        vault_call([] { pause(); });
        return 0;
    };
    void *result;
    pthread_t thread = start(wait, 0);
    CHECK(!pthread_cancel(thread) && !pthread_join(thread, &result) && result == PTHREAD_CANCELED);
}

CASE(coroutine) {
    static ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = {map(MIB, PROT_READ | PROT_WRITE), 0, MIB};
    inner.uc_link = &outer;
    makecontext(&inner, [] { vault_call([] { swapcontext(&inner, &outer); }); puts("back"); }, 0);
    swapcontext(&outer, &inner);
    CHECK(vault_add(1) == 2);
    swapcontext(&outer, &inner);
}

CASE(signalled) {
    static volatile int signals;
    signal(SIGALRM, [](int) { signals = signals + 1; });
    ualarm(200, 200);
    for (long i = 0; i < 200000; i++) CHECK(vault_add(i) == i + 1);
    ualarm(0, 0);
}

ROLE(timed) {
    compute(60);
    vault_call([] { compute(30); usleep(100000); });
}
