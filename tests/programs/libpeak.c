/* Preloaded, it prints the VmPeak line of each process as that exits. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

__attribute__((destructor)) static void report(void) {
    char status[4096] = "";
    int file = open("/proc/self/status", O_RDONLY);
    if (file < 0 || read(file, status, sizeof status - 1) < 0)
        return;
    const char *line = strstr(status, "VmPeak");
    if (line && write(STDERR_FILENO, line, strcspn(line, "\n") + 1) < 0)
        return;
}
