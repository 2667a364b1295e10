/* Each case needs something that a library OS may lack. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static int need(const char *what, long result) {
    if (result < 0) {
        perror(what);
        exit(1);
    }
    return result;
}

static void tell(const char *what, long result) {
    printf("%s: %s\n", what, result < 0 ? strerror(errno) : "worked");
}

static long pass_descriptor(void) {
    int pair[2];
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof(int))] = {0};
    struct iovec byte = {"!", 1};
    struct msghdr message = {0, 0, &byte, 1, room, sizeof room, 0};
    need("socketpair", socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    return sendmsg(pair[0], &message, 0);
}

/* It reports each outcome, and exits with 0 whatever they are. */
static void survey(void) {
    int pair[2], file = need("open", open("scratch", O_RDWR | O_CREAT, 0600));
    struct ifaddrs *interfaces;
    tell("descriptor", pass_descriptor());
    tell("datagrams", socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
    tell("interfaces", getifaddrs(&interfaces));
    tell("lock", fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}));
    tell("hole", fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 4096));
    tell("nameless", open(".", O_TMPFILE | O_RDWR, 0600));
    need("mkdir", mkdir("before", 0700));
    tell("folder", rename("before", "after"));
    tell("profiler", setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL));
    tell("terminal", posix_openpt(O_RDWR));
}

static long *map_counter(int flags, int file) {
    return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | flags, file, 0);
}

/* Both processes count, and nothing looks at the sum. */
static void count(int maps_first) {
    long *counter = maps_first ? map_counter(MAP_ANONYMOUS, -1) : NULL;
    int pair[2], child;
    need("socketpair", socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    child = need("fork", fork());
    if (!maps_first) {
        int file = need("open", open("counter", O_RDWR | O_CREAT, 0600));
        need("ftruncate", ftruncate(file, 4096));
        counter = map_counter(0, file);
    }
    __sync_fetch_and_add(counter, 1);
    need("write", write(pair[!child], "!", 1));
    need("read", read(pair[!child], &(char){0}, 1));
    if (child) wait(NULL);
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "";
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (!strcmp(name, "survey")) survey();
    if (!strcmp(name, "map-then-fork")) count(1);
    if (!strcmp(name, "fork-then-map")) count(0);
    if (!strcmp(name, "fork") && need("fork", fork())) wait(NULL);
    if (!strcmp(name, "touch")) need("futimens", futimens(creat("stamp", 0600), NULL));
    if (!strcmp(name, "optional-timer")) timerfd_create(CLOCK_MONOTONIC, 0);
    if (!strcmp(name, "warn") && timerfd_create(CLOCK_MONOTONIC, 0) < 0) perror("no timer");
    if (!strcmp(name, "hang") && timerfd_create(CLOCK_MONOTONIC, 0) < 0) pause();
    if (!strcmp(name, "timer")) {
        need("timer", timerfd_create(CLOCK_MONOTONIC, 0));
    }
    if (!strcmp(name, "read")) {
        open("/proc/uptime", O_RDONLY);
        for (int each = 2; each < argc; each++) need(argv[each], open(argv[each], O_RDONLY));
    }
    if (!strcmp(name, "append")) {
        int file = creat("log", 0600), child = need("fork", fork());
        if (child) wait(NULL);
        need("write", write(file, "line\n", 5));
    }
    if (!strcmp(name, "epoll")) {
        int poller = epoll_create1(0), ends[2];
        need("pipe", pipe(ends));
        if (need("fork", fork())) wait(NULL);
        else epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN, {0}});
    }
    if (!strcmp(name, "daemon")) {
        struct sockaddr_un address = {AF_UNIX, "service.sock"};
        int link = socket(AF_UNIX, SOCK_STREAM, 0);
        need("connect", connect(link, (struct sockaddr *)&address, sizeof address));
        need("write", write(link, "?", 1));
    }
    return 0;
}
