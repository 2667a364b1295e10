/* su-exec USER COMMAND...: drops privileges, as the entry scripts of Alpine's images do. */
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char **words) {
    struct passwd *user = count > 2 ? getpwnam(words[1]) : NULL;
    if (user && !setgroups(1, &user->pw_gid) && !setgid(user->pw_gid) && !setuid(user->pw_uid))
        execvp(words[2], words + 2);
    perror("su-exec");
    return 1;
}
