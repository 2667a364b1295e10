// Makes syscalls from code that it has written, and describes that code in a perf map.
// An argument is a user to become first.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// push %rbp; mov %rsp, %rbp; mov $SYS_sched_yield, %eax; syscall; pop %rbp; ret
static const char CODE[] = "\x55\x48\x89\xe5\xb8\x18\x00\x00\x00\x0f\x05\x5d\xc3";

int main(int argc, char **argv) {
    if (argc > 1 && setuid(atoi(argv[1]))) return 1;
    void *code = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, CODE, sizeof CODE);
    mprotect(code, 4096, PROT_READ | PROT_EXEC);
    char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%p %zx made at run time\n", code, sizeof CODE);
    fclose(map);
    for (int round = 0; round < 100; round++) ((void (*)(void))code)();
}
