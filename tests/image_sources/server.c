/* server PORT [FILE]: answers every HTTP request with a file. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **words) {
    const char *page = count > 2 ? words[2] : "/srv/index.html";
    struct sockaddr_in address = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}};
    int on = 1, listener = socket(AF_INET, SOCK_STREAM, 0);
    signal(SIGPIPE, SIG_IGN);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 128)) {
        perror("listen");
        return 1;
    }
    for (;;) {
        char request[4096], body[1024], answer[2048];
        int client = accept(listener, NULL, NULL);
        if (read(client, request, sizeof request) > 0) {
            int file = open(page, O_RDONLY), size = read(file, body, sizeof body);
            if (size < 0) {
                perror(page);
                return 1;
            }
            close(file);
            size = sprintf(answer, "HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%.*s", size, size, body);
            if (write(client, answer, size) < 0) perror("write");
        }
        close(client);
    }
}
