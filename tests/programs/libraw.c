/* A library that makes a syscall without the C library. */
#include <sys/syscall.h>

long raw_getppid(void) {
    long result;
    asm volatile("syscall" : "=a"(result) : "a"(SYS_getppid) : "rcx", "r11");
    return result;
}
