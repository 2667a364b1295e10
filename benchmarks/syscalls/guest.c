// The only process of a virtual machine. It makes the calls of the SSE paper's two algorithms over
// TCP, and calls mark() before each that tracer.c is to follow.
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ROUNDS = 12, HEADER = 192, QUERY = 2048, PAGE = 16384 };
static char buffer[PAGE];

__attribute__((noinline)) void mark(void) { __asm__ volatile(""); }

static long must(long result, const char *what) {
    if (result < 0) {
        perror(what);
        reboot(RB_AUTOBOOT);
    }
    return result;
}

#define MUST(call) must(call, #call)
#define TRACED(name, call) (printf("traced " name "\n"), mark(), MUST(call))

static void serve(int client, int server) {
    int queued;
    struct stat about;
    MUST(send(client, buffer, HEADER, 0));
    TRACED("ioctl", ioctl(server, FIONREAD, &queued));
    TRACED("recv", recv(server, buffer, HEADER, 0));
    int file = TRACED("open", open("/index.html", O_RDONLY));
    TRACED("fstat", syscall(SYS_fstat, file, &about));
    TRACED("send", send(server, buffer, HEADER, 0));
    MUST(recv(client, buffer, HEADER, MSG_WAITALL));
    TRACED("lseek", lseek(file, 0, SEEK_SET));
    TRACED("read", read(file, buffer, PAGE));
    TRACED("send-page", send(server, buffer, PAGE, 0));
    TRACED("close", close(file));
    MUST(recv(client, buffer, PAGE, MSG_WAITALL));

    MUST(send(client, buffer, QUERY, 0));
    TRACED("recv-query", read(server, buffer, QUERY));
    TRACED("send-query", send(server, buffer, QUERY, 0));
    MUST(recv(client, buffer, QUERY, MSG_WAITALL));
}

int main(void) {
    int listener = MUST(socket(AF_INET, SOCK_STREAM, 0)), on = 1;
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    MUST(ioctl(listener, SIOCSIFFLAGS, &loopback));
    struct sockaddr_in at = {AF_INET, htons(80), {htonl(INADDR_LOOPBACK)}};
    MUST(bind(listener, (struct sockaddr *)&at, sizeof at));
    MUST(listen(listener, 1));
    MUST(write(MUST(creat("/index.html", 0644)), memset(buffer, 'x', PAGE), PAGE));

    char line[256];
    MUST(mkdir("/proc", 0755));
    MUST(syscall(SYS_mount, "proc", "/proc", "proc", 0, NULL));
    for (FILE *symbols = fopen("/proc/kallsyms", "r"); fgets(line, sizeof line, symbols);)
        if (strstr(line, " net_rx_action\n") || strstr(line, " __local_bh_enable_ip\n"))
            printf("symbol %s", line);

    int client = -1, server = -1;
    for (int round = 0; round < ROUNDS; round++) {
        client = MUST(socket(AF_INET, SOCK_STREAM, 0));
        MUST(connect(client, (struct sockaddr *)&at, sizeof at));
        server = TRACED("accept", accept(listener, NULL, NULL));
    }
    MUST(setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
    for (int round = 0; round < ROUNDS; round++) serve(client, server);
    printf("finished\n");
    reboot(RB_AUTOBOOT);
}
