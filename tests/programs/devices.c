/* Uses the disk, the network and timers in known amounts. Each role works in ./data. */
#include <arpa/inet.h>
#include <linux/aio_abi.h>

#include "cases.h"

#define BLOCKS 64
#define BLOCK (64 * 1024L)

static int opened(int flags) {
    int fd = open("data", O_RDWR | O_CREAT | flags, 0600);
    CHECK(fd >= 0);
    return fd;
}

static char *block(void) { return memset(map(BLOCK, PROT_READ | PROT_WRITE), 1, BLOCK); }

/* Each block is written twice, and reaches the disk once. */
ROLE(synced) {
    int fd = opened(O_TRUNC);
    char *bytes = block();
    for (int i = 0; i < 2 * BLOCKS; i++) CHECK(pwrite(fd, bytes, BLOCK, i % BLOCKS * BLOCK) == BLOCK);
    CHECK(fsync(fd) == 0);
}

static void read_all(int flags) {
    int fd = opened(flags);
    char *bytes = block();
    for (int i = 0; i < BLOCKS; i++) CHECK(read(fd, bytes, BLOCK) == BLOCK);
}

ROLE(buffered) { read_all(0); }
ROLE(direct) { read_all(O_DIRECT); }

/* The sleep is a call after which the kernel is asked what it has read. */
ROLE(mapped) {
    volatile char *bytes = mmap(0, BLOCKS * BLOCK, PROT_READ, MAP_SHARED, opened(0), 0);
    CHECK(bytes != MAP_FAILED && madvise((void *)bytes, BLOCKS * BLOCK, MADV_RANDOM) == 0);
    for (int i = 0; i < BLOCKS; i++) CHECK(bytes[i * BLOCK] == 1);
    usleep(1000);
}

ROLE(aio) {
    aio_context_t context = 0;
    struct iocb request = {.aio_fildes = opened(O_DIRECT), .aio_lio_opcode = IOCB_CMD_PREAD};
    struct iocb *requests[] = {&request};
    struct io_event event;
    CHECK(syscall(SYS_io_setup, 1, &context) == 0);
    request.aio_buf = (uintptr_t)block();
    request.aio_nbytes = BLOCK;
    for (int i = 0; i < BLOCKS; i++) {
        request.aio_offset = i * BLOCK;
        CHECK(syscall(SYS_io_submit, context, 1, requests) == 1);
        CHECK(syscall(SYS_io_getevents, context, 1, 1, &event, 0) == 1 && event.res == BLOCK);
    }
}

static void send_to(struct sockaddr_in *address) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    char *bytes = block();
    CHECK(connect(fd, (struct sockaddr *)address, sizeof *address) == 0);
    for (int i = 0; i < BLOCKS; i++) CHECK(write(fd, bytes, BLOCK) == BLOCK);
}

/* To the loopback port in its argument. */
ROLE(to_stranger) {
    send_to(&(struct sockaddr_in){AF_INET, htons(atoi(arguments[2])), {htonl(INADDR_LOOPBACK)}});
}

ROLE(to_parent) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    pid_t child = fork();
    if (child == 0) {
        send_to(&address);
        _exit(0);
    }
    int fd = accept(listener, 0, 0);
    for (char *bytes = block(); read(fd, bytes, BLOCK) > 0;) {}
    report(child);
}

ROLE(naps) {
    for (int i = 0; i < BLOCKS; i++) usleep(2000);
}

ROLE(busy) {
    for (int i = 0; i < 10000; i++) syscall(SYS_getppid);
}

/* The same 32 MiB, four times over. */
ROLE(fresh) {
    for (int i = 0; i < 4; i++) munmap(memset(map(32 * MIB, PROT_READ | PROT_WRITE), 1, 32 * MIB), 32 * MIB);
}
