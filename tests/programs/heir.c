/* The first thread makes another, and waits until that one ends the process. */
#include <pthread.h>
#include <unistd.h>

static void *finish(void *unused) {
    (void)unused;
    usleep(10000);
    _exit(0);
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, finish, NULL);
    return pause();
}
