/* A stand-in for ping: a server that echoes 64 bytes over UDP, and its client. */
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include "phase.h"

static void check(int is_right, const char *what) {
    if (!is_right) {
        perror(what);
        exit(1);
    }
}

int main(int argc, char **argv) {
    usage(argc == 2 || argc == 3, "PORT [PINGS]");
    struct sockaddr_in server = {.sin_family = AF_INET,
                                 .sin_port = htons(number(argv[1])),
                                 .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&server;
    char packet[64] = {0};
    int udp = socket(AF_INET, SOCK_DGRAM, 0);
    if (argc == 3) {
        check(connect(udp, address, sizeof server) == 0, "connect");
        for (size_t ping = number(argv[2]); ping > 0; ping--) {
            usleep(1000);
            check(send(udp, packet, sizeof packet, 0) > 0, "send");
            check(recv(udp, packet, sizeof packet, 0) > 0, "recv");
        }
        printf("%s replies\n", argv[2]);
        return 0;
    }
    check(bind(udp, address, sizeof server) == 0, "bind");
    /* A job's server is ready once it listens for TCP. */
    int tcp = socket(AF_INET, SOCK_STREAM, 0);
    check(bind(tcp, address, sizeof server) == 0 && listen(tcp, 8) == 0, "listen");
    for (;;) {
        struct sockaddr peer;
        socklen_t size = sizeof peer;
        ssize_t bytes = recvfrom(udp, packet, sizeof packet, 0, &peer, &size);
        check(bytes > 0 && sendto(udp, packet, bytes, 0, &peer, size) > 0, "echo");
    }
}
