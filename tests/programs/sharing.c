/* Ways for processes to share the file that the second argument names. Each prints what was read,
   and `show` then prints the file. With a third argument the first process does so itself, for a
   file that does not outlive it. Processes take turns, so that every run is the same. */
#include "cases.h"
#include <sys/sendfile.h>
#include <sys/stat.h>

#define PATH arguments[2]
#define NEW (O_RDWR | O_CREAT | O_TRUNC)
#define APPEND (O_WRONLY | O_CREAT | O_APPEND)

#define CHILD(work)                                                            \
    do {                                                                       \
        pid_t child = fork();                                                  \
        if (child == 0) {                                                      \
            work;                                                              \
            _exit(0);                                                          \
        }                                                                      \
        report(child);                                                         \
    } while (0)

/* The child does `first`, the parent `between`, and the child `last`. */
#define INTERLEAVED(first, between, last)                                      \
    do {                                                                       \
        int up[2], down[2];                                                    \
        char token;                                                            \
        CHECK(pipe(up) == 0 && pipe(down) == 0);                               \
        pid_t child = fork();                                                  \
        if (child == 0) {                                                      \
            first;                                                             \
            CHECK(write(up[1], "", 1) == 1 && read(down[0], &token, 1) == 1);  \
            last;                                                              \
            _exit(0);                                                          \
        }                                                                      \
        close(up[1]);                                                          \
        CHECK(read(up[0], &token, 1) == 1);                                    \
        between;                                                               \
        CHECK(write(down[1], "", 1) == 1);                                     \
        report(child);                                                         \
    } while (0)

static int fd;

static void get(int flags) { CHECK((fd = open(PATH, flags, 0600)) >= 0); }
static void put(const char *text) { CHECK(write(fd, text, strlen(text)) > 0); }
static void put_at(const char *text, long at) { CHECK(pwrite(fd, text, strlen(text), at) > 0); }
static void once(int flags, const char *text) { get(flags), put(text), close(fd); }

static void take(long most) {
    char text[64];
    long count = read(fd, text, most);
    for (long i = 0; i < count; i++) putchar(text[i] ? text[i] : '0');
    printf(" (%ld)\n", count);
}

static void whole(void) { get(O_RDONLY), take(64), close(fd); }

static char *mapped(void) {
    char *start = mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static void *second_thread(void *unused) { return put("bb"), unused; }

ROLE(show) { whole(); }

__attribute__((destructor)) static void show_at_exit(void) {
    if (arguments[3]) whole();
}

CASE(inherited_by_parent_and_child) { get(NEW); CHILD(put("aaaa")); put("bb"); }
CASE(inherited_by_two_children) { get(NEW); CHILD(put("aaaa")); CHILD(put("bb")); }
CASE(inherited_by_one_child) { get(NEW); CHILD(put("aaaa")); }
CASE(inherited_after_the_parent_wrote) { get(NEW); put("aaaa"); CHILD(put("bb")); }
CASE(inherited_by_idle_children) { get(NEW); put("aaaa"); CHILD(); put("bb"); CHILD(); put("c"); }
CASE(inherited_to_append) { get(APPEND); CHILD(put("aaaa")); CHILD(put("bb")); }
CASE(inherited_and_sought_to_the_end) {
    get(NEW); CHILD(put("aaaa")); CHILD(lseek(fd, 0, SEEK_END); put("bb"));
}
CASE(inherited_and_sought_to_a_place) {
    get(NEW); CHILD(put("aaaa")); CHILD(lseek(fd, 4, SEEK_SET); put("bb"));
}
CASE(inherited_and_asked_for_its_place) {
    get(NEW); put("aaaa"); CHILD(lseek(fd, 0, SEEK_CUR)); put("bb");
}
CASE(inherited_for_sendfile) {
    get(NEW);
    CHILD(put("aaaa"));
    CHILD(CHECK(sendfile(fd, open(arguments[0], O_RDONLY), 0, 1) == 1));
}
CASE(inherited_for_pwrite_in_turn) { get(NEW); CHILD(put_at("aaaa", 0)); CHILD(put_at("bb", 4)); }
CASE(inherited_for_pwrite_at_once) {
    get(NEW); INTERLEAVED(put_at("aaaa", 0), put_at("bb", 4), put_at("c", 6));
}
CASE(inherited_and_read_back) { get(NEW); CHILD(put("aaaa")); lseek(fd, 0, SEEK_SET); take(64); }
CASE(inherited_by_two_readers) { once(NEW, "aabb"); get(O_RDONLY); CHILD(take(2)); CHILD(take(2)); }
CASE(inherited_by_one_reader) { once(NEW, "aabb"); get(O_RDONLY); take(2); CHILD(take(2)); }
CASE(appended_in_turn) { CHILD(once(APPEND, "aaaa")); CHILD(once(APPEND, "bb")); }
CASE(appended_at_once) { INTERLEAVED(get(APPEND); put("aaaa"), once(APPEND, "bb"), put("c")); }
CASE(appended_around_a_child) { once(APPEND, "aaaa"); CHILD(once(APPEND, "bb")); once(APPEND, "c"); }
CASE(appended_after_a_child) { CHILD(once(APPEND, "aaaa")); once(APPEND, "bb"); }
CASE(appended_after_a_look) {
    struct stat status;
    CHILD(once(NEW, "aaaa")); stat(PATH, &status); CHILD(once(APPEND, "bb")); once(APPEND, "c");
}
CASE(appended_after_a_child_replaced_it) {
    once(NEW, "aaaa"); CHILD(unlink(PATH); once(NEW, "bb")); once(APPEND, "c");
}
CASE(appended_after_its_own_removal) {
    once(NEW, "aaaa"); CHILD(); unlink(PATH); once(APPEND, "c");
}
CASE(rewritten_in_turn) { once(NEW, "aaaa"); CHILD(once(NEW, "bbbbbb")); once(NEW, "c"); }
CASE(opened_for_pwrite_in_turn) {
    once(NEW, "......");
    CHILD(get(O_RDWR); put_at("aa", 0));
    CHILD(get(O_RDWR); put_at("bb", 4));
}
CASE(opened_for_pwrite_at_once) {
    once(NEW, "......");
    INTERLEAVED(get(O_RDWR); put_at("aa", 0), get(O_RDWR); put_at("bb", 4); close(fd), close(fd));
}
CASE(read_after_a_child_wrote) { CHILD(once(NEW, "aaaa")); whole(); }
CASE(read_again_after_a_child_wrote) { once(NEW, "aaaa"); CHILD(once(APPEND, "bb")); whole(); }
CASE(read_while_a_child_has_it_open) {
    once(NEW, "a"); INTERLEAVED(get(APPEND); put("bb"), whole(), close(fd));
}
CASE(read_once_a_child_has_synced) {
    INTERLEAVED(get(NEW); put("aaaa"); fsync(fd), whole(), close(fd));
}
CASE(read_by_a_child) { once(NEW, "aaaa"); CHILD(whole()); }
CASE(renamed_by_a_child) {
    char draft[4096];
    snprintf(draft, sizeof draft, "%s.new", PATH);
    once(NEW, "aaaa");
    CHILD(fd = open(draft, NEW, 0600); put("bb"); close(fd); rename(draft, PATH));
    once(APPEND, "c");
}
CASE(mapped_by_both) {
    char *at = 0;
    once(NEW, "....");
    INTERLEAVED(get(O_RDWR); at = mapped(); at[0] = 'a',
                get(O_RDWR); at = mapped(); at[1] = 'b'; munmap(at, PAGE); close(fd),
                munmap(at, PAGE));
}
CASE(written_by_two_threads) { get(NEW); put("aaaa"); pthread_join(start(second_thread, 0), 0); }
CASE(standard_output) { fd = 1; CHILD(put("aaaa")); CHILD(put("bb")); put("c\n"); once(NEW, "d"); }
