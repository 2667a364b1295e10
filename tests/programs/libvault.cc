/* A library for --ecall to name. vault_user.cc calls it. */
#include <csetjmp>
#include <cstdarg>
#include <immintrin.h>
#include <stdexcept>
#include <unistd.h>

extern "C" {
int vault_data = 7;

long vault_add(long value) { return value + 1; }
long vault_unused(void) { return 0; }

long vault_syscalls(long count) {
    for (long i = 0; i < count; i++) getppid();
    return count;
}

long vault_nested(long depth) { return depth ? vault_add(vault_nested(depth - 1)) : vault_syscalls(1); }
void vault_call(void (*function)(void)) { function(); }
void vault_throw(void) { throw std::runtime_error("thrown"); }
void vault_jump(jmp_buf to) { longjmp(to, 1); }

void vault_catch(void) {
    try {
        vault_throw();
    } catch (const std::exception &) {
        getppid();
    }
}

/* Enough of both kinds that some go on the stack. */
long double vault_sum(int pairs, ...) {
    va_list rest;
    va_start(rest, pairs);
    long double sum = 0;
    while (pairs--) {
        sum = 3 * sum + va_arg(rest, long);
        sum = 3 * sum + va_arg(rest, double);
    }
    va_end(rest);
    return sum;
}

__attribute__((target("avx"))) __m256d vault_wide(__m256d a, __m256d b) { return a * b; }

static long twice(long value) { return 2 * value; }
static long (*choose(void))(long) { return twice; }
long vault_chosen(long) __attribute__((ifunc("choose")));
}
