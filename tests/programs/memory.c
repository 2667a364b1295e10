#include "cases.h"
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

/* Larger than the recorder's window of open pages, so that a second pass finds pages cold. */
#define BYTES (24 * MIB)
#define DATAGRAM (32 * 1024L)

static char bss[BYTES];

static void fill(char *area, long bytes) {
    for (long at = 0; at < bytes; at += PAGE) *(long *)(area + at) = at + 1;
}

static void verify(char *area, long bytes) {
    for (long at = 0; at < bytes; at += PAGE) CHECK(*(long *)(area + at) == at + 1);
}

/* Runs `receive` on each kind of memory: first untouched, then cold. */
static void into_each_area(void (*receive)(char *to, char *from)) {
    char *from = malloc(BYTES), *areas[] = {malloc(BYTES), sbrk(BYTES), bss};
    fill(from, BYTES);
    for (int i = 0; i < 6; i++) {
        receive(areas[i % 3], from);
        verify(areas[i % 3], BYTES);
        for (long at = 0; at < BYTES; at += PAGE) *(long *)(areas[i % 3] + at) = 0;
    }
}

static void by_read(char *to, char *from) {
    int fd = memfd_create("data", 0);
    CHECK(write(fd, from, BYTES) == BYTES && lseek(fd, 0, SEEK_SET) == 0);
    CHECK(read(fd, to, BYTES) == BYTES && close(fd) == 0);
}

static void by_readv(char *to, char *from) {
    struct iovec in[96], out[96];
    int fd = memfd_create("data", 0);
    for (int i = 0; i < 96; i++) {
        in[i] = (struct iovec){to + (i * 7 % 96) * (BYTES / 96), BYTES / 96};
        out[i] = (struct iovec){from + (i * 7 % 96) * (BYTES / 96), BYTES / 96};
    }
    CHECK(pwritev(fd, out, 96, 0) == BYTES && readv(fd, in, 96) == BYTES && close(fd) == 0);
}

static void by_datagrams(char *to, char *from) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends) == 0);
    for (long at = 0; at < BYTES; at += DATAGRAM) {
        struct iovec halves[] = {{to + at, DATAGRAM / 2}, {to + at + DATAGRAM / 2, DATAGRAM / 2}};
        struct mmsghdr message = {{.msg_iov = halves, .msg_iovlen = 2}};
        CHECK(send(ends[0], from + at, DATAGRAM, 0) == DATAGRAM);
        if (at / DATAGRAM % 3 == 0) CHECK(recv(ends[1], to + at, DATAGRAM, 0) == DATAGRAM);
        else if (at / DATAGRAM % 3 == 1) CHECK(recvmsg(ends[1], &message.msg_hdr, 0) == DATAGRAM);
        else CHECK(recvmmsg(ends[1], &message, 1, 0, 0) == 1 && message.msg_len == DATAGRAM);
    }
}

static int stream[2];

static void *send_while_evicting(void *from) {
    for (long at = 0; at < BYTES; at += MIB) CHECK(write(stream[0], (char *)from + at, MIB) == MIB);
    return 0;
}

static void by_blocked_recv(char *to, char *from) {
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, stream) == 0);
    pthread_t sender = start(send_while_evicting, from);
    CHECK(recv(stream[1], to, BYTES, MSG_WAITALL) == BYTES);
    pthread_join(sender, 0);
}

CASE(big_read) { into_each_area(by_read); }
CASE(big_readv) { into_each_area(by_readv); }
CASE(datagrams) { into_each_area(by_datagrams); }
CASE(blocked_recv) { into_each_area(by_blocked_recv); }

CASE(structures_across_untouched_pages) {
    for (int kind = 0; kind < 5; kind++) {
        char *area = map(4 * MIB, PROT_READ | PROT_WRITE);
        for (char *at = area + PAGE - 8; at < area + 4 * MIB - PAGE; at += PAGE) {
            if (kind == 0) CHECK(stat("/", (struct stat *)at) == 0);
            if (kind == 1) CHECK(syscall(SYS_uname, at) == 0);
            if (kind == 2) CHECK(getcwd(at, PAGE));
            if (kind == 3) CHECK(sigprocmask(SIG_BLOCK, 0, (sigset_t *)(at + 4)) == 0);
            if (kind == 4) CHECK(getrusage(RUSAGE_SELF, (struct rusage *)at) == 0);
        }
    }
}

static void grow(char *block, long bytes) {
    for (; bytes < 64 * MIB; bytes *= 2) {
        CHECK(block = realloc(block, 2 * bytes));
        verify(block, bytes);
        fill(block, 2 * bytes);
    }
    CHECK(block = realloc(block, MIB));
    verify(block, MIB);
}

CASE(realloc_before_and_after_fork) {
    char *small = malloc(PAGE), *large = malloc(16 * MIB);
    fill(small, PAGE), fill(large, 16 * MIB);
    grow(small, PAGE);
    pid_t child = fork();
    grow(large, 16 * MIB);
    if (child == 0) _exit(0);
    report(child);
}

CASE(mremap_of_every_kind_after_fork) {
    for (int kind = 0; kind < 3; kind++) {
        char *area = map(2 * BYTES, PROT_READ | PROT_WRITE), *place = map(2 * BYTES, PROT_NONE);
        fill(area, BYTES / 2);
        pid_t child = fork();
        fill(area, BYTES);
        munmap(area + BYTES, BYTES);
        if (kind == 0) CHECK(mremap(area, BYTES, 2 * BYTES, 0) == area);
        if (kind == 1) CHECK((area = mremap(area, BYTES, 2 * BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, place)) == place);
        if (kind == 2) CHECK((area = mremap(area, BYTES, 2 * BYTES, MREMAP_MAYMOVE)) != MAP_FAILED);
        verify(area, BYTES);
        fill(area, 2 * BYTES);
        if (child == 0) _exit(0);
        report(child);
        munmap(area, 2 * BYTES);
    }
}

CASE(mprotect_of_heap) {
    char *area = aligned_alloc(PAGE, BYTES);
    int zeros = open("/dev/zero", O_RDONLY);
    fill(area, BYTES);
    CHECK(mprotect(area, BYTES, PROT_READ) == 0);
    verify(area, BYTES);
    for (long at = 0; at < BYTES; at += PAGE) CHECK(read(zeros, area + at, 8) == -1 && errno == EFAULT);
    CHECK(mprotect(area, BYTES, PROT_NONE) == 0 && mprotect(area, BYTES, PROT_READ | PROT_WRITE) == 0);
    verify(area, BYTES);
    CHECK(madvise(area, BYTES, MADV_DONTNEED) == 0);
    for (long at = 0; at < BYTES; at += PAGE) CHECK(area[at] == 0);
}

CASE(mprotect_that_fails_half_way) {
    char *area = map(BYTES, PROT_READ);
    for (long at = 0; at < BYTES; at += PAGE) CHECK(area[at] == 0);
    munmap(area + BYTES - PAGE, PAGE);
    CHECK(mprotect(area, BYTES, PROT_READ | PROT_WRITE) == -1 && errno == ENOMEM);
    fill(bss, BYTES);
    for (int round = 0; round < 3; round++) fill(area, BYTES - PAGE);
    CHECK(mprotect(area + 1, BYTES, PROT_NONE) == -1 && errno == EINVAL);
    verify(area, BYTES - PAGE);
}

CASE(generated_code) {
    char *area = map(4 * MIB, PROT_READ | PROT_WRITE);
    for (long at = 0; at < 4 * MIB; at += PAGE) memcpy(area + at, "\xb8\x27\0\0\0\x0f\x05\xc3", 8);
    CHECK(mprotect(area, 4 * MIB, PROT_READ | PROT_EXEC) == 0);
    for (long at = 0; at < 4 * MIB; at += PAGE) CHECK(((int (*)(void))(area + at))() == getpid());
    CHECK(memcmp(area, "\xb8\x27\0\0\0\x0f\x05\xc3", 8) == 0);
}

static void *shift(void *area) {
    for (int round = 0; round < 20; round++) fill(area, BYTES), verify(area, BYTES), free(malloc(MIB));
    return 0;
}

CASE(threads_share_cold_pages) {
    pthread_t threads[] = {start(shift, bss), start(shift, bss), start(shift, malloc(BYTES))};
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
}
