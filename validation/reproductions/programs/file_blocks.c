/* Usage: file_blocks read|write PATH BLOCKS. Moves that many blocks of 4 MiB. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char block[4 << 20];

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    int writes = strcmp(argv[1], "write") == 0;
    int file = open(argv[2], writes ? O_WRONLY | O_CREAT | O_EXCL : O_RDONLY, 0600);
    memset(block, 1, sizeof block);
    for (int left = atoi(argv[3]); left > 0; left--)
        if ((writes ? write(file, block, sizeof block) : read(file, block, sizeof block)) !=
            (ssize_t)sizeof block)
            return 1;
    return close(file) || (writes && unlink(argv[2]));
}
