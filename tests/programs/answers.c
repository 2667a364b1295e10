/* Calls that a library OS answers in its own way. The working folder holds the folders `plain`
   (allowed), `sealed` (encrypted), `memory` (tmpfs), `fixed` (trusted), `unlisted` and `absent`.
   The last four each hold `file`, and `plain` holds `fifo` and `link`, a link to fixed/file. */
#include "cases.h"

#include <dirent.h>
#include <ifaddrs.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/xattr.h>

/* For a result, such as a descriptor, whose value does not matter. */
#define TRY(call) printf("%s: %s\n", #call, (long)(call) == -1 ? strerrorname_np(errno) : "ok")
#define IN_CHILD(work)                                                         \
    do {                                                                       \
        pid_t child = fork();                                                  \
        if (!child) { work; _exit(0); }                                        \
        report(child);                                                         \
    } while (0)
#define ADDRESS(name) (struct sockaddr *)&name, sizeof name

static int one = 1, pair[2];
static char bytes[256];
static struct stat status;

static int make(const char *path) { return open(path, O_RDWR | O_CREAT, 0600); }

static int count(const char *path) {
    DIR *folder = opendir(path);
    int entries = -2;
    while (readdir(folder)) entries++;
    return entries;
}

CASE(missing_syscalls) {
    struct rusage usage;
    TRY(getrusage(RUSAGE_SELF, &usage));
    TRY(timerfd_create(CLOCK_MONOTONIC, 0));
    TRY(memfd_create("name", 0));
    TRY(prctl(PR_SET_NAME, "name"));
    TRY(flock(make("plain/a"), LOCK_EX));
    TRY(link("plain/a", "plain/b"));
    TRY(symlink("a", "plain/c"));
    TRY(utimensat(AT_FDCWD, "plain/a", 0, 0));
    TRY(mremap(map(PAGE, PROT_READ), PAGE, 2 * PAGE, MREMAP_MAYMOVE));
}

CASE(fallbacks_of_glibc) {
    struct statx more;
    struct iovec part = {bytes, 1};
    TRY(statx(AT_FDCWD, "fixed/file", 0, STATX_SIZE, &more));
    TRY(faccessat(AT_FDCWD, "fixed/file", R_OK, AT_EACCESS));
    TRY(preadv2(open("fixed/file", O_RDONLY), &part, 1, -1, 0));
    SHOW(realloc(malloc(MIB), 8 * MIB) != 0);
    SHOW(posix_fallocate(make("plain/a"), 0, PAGE));
}

CASE(kinds_of_socket) {
    struct ifaddrs *interfaces;
    TRY(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, IPPROTO_TCP));
    TRY(socket(AF_UNIX, SOCK_DGRAM, 0));
    TRY(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair));
    TRY(socket(AF_INET, SOCK_DGRAM, IPPROTO_UDPLITE));
    TRY(getifaddrs(&interfaces));
}

CASE(socket_options) {
    int tcp = socket(AF_INET, SOCK_STREAM, 0), local = socket(AF_UNIX, SOCK_STREAM, 0);
    socklen_t size = sizeof bytes;
    TRY(setsockopt(tcp, SOL_SOCKET, SO_REUSEPORT, &one, 4));
    TRY(setsockopt(tcp, SOL_TCP, TCP_NODELAY, &one, 4));
    TRY(setsockopt(tcp, SOL_TCP, TCP_DEFER_ACCEPT, &one, 4));
    TRY(setsockopt(tcp, SOL_IP, IP_TOS, &one, 4));
    TRY(getsockopt(tcp, SOL_TCP, TCP_INFO, bytes, &size));
    TRY(setsockopt(local, SOL_SOCKET, SO_SNDBUF, &one, 4));
    TRY(getsockopt(local, SOL_SOCKET, SO_PEERCRED, bytes, &size));
    TRY(getsockopt(local, SOL_SOCKET, SO_TYPE, bytes, &size));
}

CASE(socket_states) {
    int tcp = socket(AF_INET, SOCK_STREAM, 0), udp = socket(AF_INET, SOCK_DGRAM, 0);
    struct sockaddr_in own = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}}, none;
    socklen_t size = sizeof own;
    CHECK(!bind(udp, ADDRESS(own)) && !getsockname(udp, (struct sockaddr *)&own, &size));
    TRY(connect(udp, ADDRESS(own)));
    TRY(connect(udp, ADDRESS(own)));
    TRY(send(udp, "x", 1, 0));
    TRY(recv(udp, bytes, 1, MSG_PEEK));
    CHECK(!getsockname(tcp, (struct sockaddr *)&none, &size));
    SHOW(none.sin_family);
    TRY(listen(tcp, 1));
}

CASE(messages) {
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    union { struct cmsghdr header; char room[CMSG_SPACE(sizeof(int))]; } control = {
        {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct iovec part = {bytes, 1};
    struct msghdr with_descriptor = {0, 0, &part, 1, &control, sizeof control};
    TRY(sendmsg(pair[0], &with_descriptor, 0));
    TRY(send(pair[0], "abc", 3, MSG_NOSIGNAL));
    TRY(recv(pair[1], bytes, 1, MSG_PEEK));
    TRY(recv(pair[1], bytes, 1, MSG_WAITALL));
    TRY(recvmsg(pair[1], &with_descriptor, MSG_CMSG_CLOEXEC));
}

CASE(unix_sockets) {
    struct sockaddr_un inside = {AF_UNIX, "plain/inside"}, other = {AF_UNIX, "plain/other"}, got;
    int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    socklen_t size = sizeof got;
    CHECK(!bind(server, ADDRESS(inside)) && !listen(server, 4));
    CHECK(!getsockname(server, (struct sockaddr *)&got, &size));
    printf("named %s in %d bytes\n", got.sun_path, size);
    TRY(chmod("plain/inside", 0600));
    IN_CHILD(TRY(connect(socket(AF_UNIX, SOCK_STREAM, 0), ADDRESS(inside))));
    TRY(bind(client, ADDRESS(other)));
    TRY(connect(client, ADDRESS(inside)));
    TRY(bind(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&other, sizeof(sa_family_t)));
}

/* The test listens there. */
CASE(daemon_outside) {
    struct sockaddr_un outside = {AF_UNIX, "plain/daemon"};
    TRY(connect(socket(AF_UNIX, SOCK_STREAM, 0), ADDRESS(outside)));
}

CASE(descriptor_commands) {
    int file = make("plain/a"), waiting;
    struct flock lock = {.l_type = F_WRLCK};
    CHECK(!pipe(pair) && write(file, "abc", 3) == 3);
    TRY(fcntl(file, F_SETLK, &lock));
    TRY(fcntl(make("plain/b"), F_OFD_SETLK, &lock));
    SHOW(fcntl(fcntl(open("plain/a", O_CLOEXEC), F_DUPFD, 0), F_GETFD));
    TRY(fcntl(pair[0], F_GETPIPE_SZ));
    TRY(fcntl(pair[0], F_SETFL, O_APPEND));
    TRY(fcntl(pair[0], F_SETOWN, getpid()));
    TRY(ioctl(pair[0], FIONREAD, &waiting));
    TRY(ioctl(socket(AF_INET, SOCK_STREAM, 0), TIOCOUTQ, &waiting));
    TRY(lseek(file, 0, SEEK_DATA));
    TRY(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, PAGE));
}

CASE(polling) {
    int set = epoll_create1(0), inner = epoll_create1(0);
    struct epoll_event readable = {EPOLLIN};
    struct pollfd on_set = {inner, POLLIN};
    TRY(epoll_ctl(set, EPOLL_CTL_ADD, eventfd(0, 0), &readable));
    TRY(epoll_ctl(set, EPOLL_CTL_ADD, inner, &readable));
    SHOW(poll(&on_set, 1, 0));
    SHOW(on_set.revents);
}

CASE(edges) {
    int set = epoll_create1(0);
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLET};
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
    CHECK(!epoll_ctl(set, EPOLL_CTL_ADD, pair[0], &event));
#define NEXT() (epoll_wait(set, &event, 1, 20) ? event.events : 0)
    SHOW(NEXT());
    SHOW((write(pair[1], "ab", 2), NEXT()));
    SHOW((read(pair[0], bytes, 2), write(pair[1], "cd", 2), NEXT()));
    SHOW((read(pair[0], bytes, 9), write(pair[1], "ef", 2), NEXT()));
    SHOW((read(pair[0], bytes, 2), read(pair[0], bytes, 2), write(pair[1], "gh", 2), NEXT()));
}

CASE(standard_streams) {
    struct epoll_event writable = {EPOLLOUT};
    SHOW(!fstat(1, &status) && S_ISCHR(status.st_mode));
    TRY(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, 1, &writable));
    TRY(lseek(1, 0, SEEK_CUR));
    TRY(open("/dev/stderr", O_WRONLY));
    CHECK(!pipe(pair) && dup2(pair[0], 50) == 50);
    TRY(open("/dev/fd/50", O_RDONLY));
}

CASE(memory) {
    char *page = map(PAGE, PROT_READ | PROT_WRITE);
    TRY(madvise(page, PAGE, MADV_DONTNEED));
    TRY(madvise(page, PAGE, MADV_DONTDUMP));
    TRY(madvise(page, PAGE, MADV_COLD));
    TRY(msync(page, PAGE, MS_INVALIDATE));
    TRY(mmap(0, PAGE, PROT_READ, MAP_PRIVATE, open("/dev/zero", O_RDONLY), 0));
    TRY(syscall(SYS_futex, page, FUTEX_WAKE, 1));
    TRY(syscall(SYS_futex, page, FUTEX_TRYLOCK_PI));
}

CASE(time_and_limits) {
    struct itimerval never = {{0, 0}, {0, 0}};
    struct timespec time = {0, 1};
    struct utsname names;
    struct rlimit limit;
    TRY(setitimer(ITIMER_REAL, &never, 0));
    TRY(setitimer(ITIMER_PROF, &never, 0));
    SHOW(clock_nanosleep(CLOCK_BOOTTIME, 0, &time, 0));
    SHOW(!clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time) && time.tv_sec > 1000000);
    IN_CHILD(TRY(prlimit(getppid(), RLIMIT_CORE, 0, &limit)));
    TRY(setpriority(PRIO_PROCESS, 0, 0));
    SHOW(!setpriority(PRIO_PROCESS, 0, 19) && getpriority(PRIO_PROCESS, 0) == 19);
    SHOW(!uname(&names) && !strcmp(names.release, "3.10.0"));
}

CASE(processes) {
    struct sigaction action;
    char *words[] = {"plain/none", 0};
    pid_t child;
    TRY(sigaction(SIGKILL, 0, &action));
    if (!(child = fork())) _exit(0);
    TRY(getpgid(child));
    TRY(waitpid(0, 0, 0));
    SHOW(posix_spawn(&child, words[0], 0, 0, words, 0));
    if (!(child = syscall(SYS_clone, CLONE_FS | SIGCHLD, 0, 0, 0, 0))) _exit(0);
    TRY(child);
}

CASE(usage_of_a_child) {
    struct rusage usage = {.ru_maxrss = -7};
    if (!fork()) _exit(0);
    SHOW(wait4(-1, 0, 0, &usage) > 0 && usage.ru_maxrss == -7);
}

CASE(own_files) {
    const char *paths[] = {
        "/proc/self/maps", "/proc/self/auxv", "/proc/self/smaps", "/proc/self/mounts",
        "/proc/loadavg", "/proc/meminfo", "/proc/sys/kernel/pid_max", "/proc/self/task",
        "/proc/sys/vm/overcommit_memory", "/sys/devices/system/cpu/online", "/sys/kernel",
        "/sys/devices/system/cpu/cpu0/topology/core_id", "/dev/urandom", "/dev/full", "/dev/shm",
        "/sys/devices/system/cpu/cpu0/topology/thread_siblings_list"};
    for (int i = 0; i < sizeof paths / sizeof *paths; i++) {
        printf("%s: %s\n", paths[i], open(paths[i], O_RDONLY) < 0 ? strerrorname_np(errno) : "ok");
    }
    TRY(posix_openpt(O_RDWR));
}

/* Python's multiprocessing needs one for a pool. */
CASE(named_semaphore) {
    sprintf(bytes, "/answers-%d", getpid());
    TRY(sem_open(bytes, O_CREAT, 0600, 1) == SEM_FAILED ? -1 : sem_unlink(bytes));
}

CASE(mounts) {
    TRY(open("fixed/file", O_RDONLY));
    TRY(open("fixed/file", O_WRONLY));
    TRY(make("fixed/new"));
    TRY(stat("unlisted/file", &status));
    TRY(open("unlisted/file", O_RDONLY));
    TRY(make("unlisted/new"));
    TRY(stat("absent/file", &status));
    TRY(make("absent/new"));
    TRY(make("new"));
    TRY(stat("memory/file", &status));
    TRY(openat(open("plain", O_RDONLY), "../absent/file", O_RDONLY));
    SHOW(count("memory"));
}

CASE(names) {
    CHECK(!mkdir("plain/folder", 0700) && make("plain/folder/a") > 0 && make("plain/b") > 0);
    TRY(open("plain", O_TMPFILE | O_RDWR, 0600));
    TRY(rename("plain/b", "plain/c"));
    TRY(mkdir("plain/c", 0700));
    TRY(rename("plain/c", "sealed/c"));
    TRY(rmdir("plain/folder"));
    TRY(rename("plain/folder", "plain/moved"));
    TRY(readlink("plain/link", bytes, sizeof bytes));
    SHOW(!lstat("plain/link", &status) && S_ISLNK(status.st_mode));
    TRY(mknod("plain/socket", S_IFSOCK | 0600, 0));
    TRY(open("plain/fifo", O_RDONLY | O_NONBLOCK));
}

CASE(attributes) {
    struct statfs disk;
    CHECK(write(make("plain/a"), "a", 1) == 1 && !stat("plain/a", &status));
    SHOW(status.st_mtime > 0);
    SHOW(status.st_blocks > 0);
    SHOW(!fstat(make("memory/a"), &status) && status.st_mtime > 0);
    SHOW(!statfs("plain", &disk) && disk.f_type != 0);
    TRY(getxattr("plain/a", "user.name", bytes, sizeof bytes));
    TRY(chmod("plain/a", 0400));
    TRY(open("plain/a", O_WRONLY));
    TRY(open("sealed/a", O_CREAT | O_WRONLY, 0400));
    TRY(open("sealed/a", O_WRONLY));
}

CASE(recovery_file) {
    CHECK(!mkdir("sealed/folder", 0700));
    int file = make("sealed/folder/a");
    TRY(unlink("sealed/folder/a"));
    TRY(rmdir("sealed/folder"));
    close(file);
    TRY(rmdir("sealed/folder"));
}

CASE(memory_after_fork) {
    int *shared = mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    IN_CHILD(*shared = 1);
    SHOW(*shared);
}

CASE(files_after_fork) {
    int plain = make("plain/a"), copy = dup(plain), sealed = make("sealed/a");
    CHECK(make("memory/early") > 0);
    IN_CHILD(SHOW((write(plain, "abc", 3), lseek(copy, 0, SEEK_CUR))); SHOW(write(sealed, "abc", 3));
             TRY(stat("memory/early", &status)); TRY(make("memory/late")));
    SHOW(lseek(plain, 0, SEEK_CUR));
    SHOW(pread(plain, bytes, 9, 0));
    SHOW(pread(sealed, bytes, 9, 0));
    TRY(stat("memory/late", &status));
}

CASE(events_after_fork) {
    int counter = eventfd(0, EFD_NONBLOCK), set = epoll_create1(0);
    struct epoll_event event = {EPOLLOUT};
    CHECK(!pipe(pair) && !epoll_ctl(set, EPOLL_CTL_ADD, pair[1], &event));
    IN_CHILD(TRY(eventfd_write(counter, 1)); SHOW(epoll_wait(set, &event, 1, 0));
             TRY(epoll_ctl(set, EPOLL_CTL_DEL, pair[1], 0)));
    TRY(read(counter, bytes, 8));
    SHOW(epoll_wait(set, &event, 1, 0));
}

/* Each process maps the file after the fork, while the other has it mapped. */
ROLE(counter_in_file) {
    int file = make("plain/a");
    CHECK(!ftruncate(file, PAGE) && !socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    pid_t child = fork();
    int *counter = mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), end = pair[!child];
    CHECK(write(end, "x", 1) == 1 && read(end, bytes, 1) == 1);
    if (child) ++*counter;
    CHECK(write(end, "x", 1) == 1 && read(end, bytes, 1) == 1);
    if (!child) _exit(*counter);
    report(child);
}

ROLE(needs_a_timer) {
    getrusage(RUSAGE_SELF, (struct rusage *)bytes);
    CHECK(timerfd_create(CLOCK_MONOTONIC, 0) >= 0);
}
