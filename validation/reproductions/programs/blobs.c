/* Reads or rewrites blobs by key in one transaction, as SQLite's kvtest documents its run.
 *
 * usage: blobs DATABASE ROWS CACHE_PAGES COUNT [fill] [update] [random] [remove]
 */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static sqlite3 *database;

static void check(int status) {
    if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE) {
        fprintf(stderr, "blobs: %s\n", sqlite3_errmsg(database));
        exit(1);
    }
}

static void run(const char *format, int value) {
    char *sql = sqlite3_mprintf(format, value);
    check(sqlite3_exec(database, sql, NULL, NULL, NULL));
    sqlite3_free(sql);
}

static int has(char **words, const char *word) {
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words != NULL;
}

int main(int argc, char **argv) {
    if (argc < 5) {
        fputs("usage: blobs DATABASE ROWS CACHE_PAGES COUNT [fill] [update] [random] [remove]\n", stderr);
        return 2;
    }
    int rows = atoi(argv[2]), count = atoi(argv[4]), shuffled = has(argv + 5, "random");
    check(sqlite3_open(argv[1], &database));
    run("PRAGMA cache_size = %d", atoi(argv[3]));
    if (has(argv + 5, "fill"))
        run("DROP TABLE IF EXISTS blobs; CREATE TABLE blobs(key INTEGER PRIMARY KEY, value BLOB);"
            "WITH RECURSIVE keys(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM keys WHERE n < %d)"
            "INSERT INTO blobs SELECT n, randomblob(4000 + random() %% 2000) FROM keys",
            rows);

    const char *sql = has(argv + 5, "update")
                          ? "UPDATE blobs SET value = randomblob(length(value)) WHERE key = ?"
                          : "SELECT value FROM blobs WHERE key = ?";
    sqlite3_stmt *statement;
    check(sqlite3_prepare_v2(database, sql, -1, &statement, NULL));
    check(sqlite3_exec(database, "BEGIN", NULL, NULL, NULL));
    long bytes = 0;
    for (int done = 0; done < count; done++) {
        sqlite3_bind_int(statement, 1, 1 + (shuffled ? (int)random() : done) % rows);
        int status = sqlite3_step(statement);
        check(status);
        if (status == SQLITE_ROW && sqlite3_column_blob(statement, 0))
            bytes += sqlite3_column_bytes(statement, 0);
        sqlite3_reset(statement);
    }
    sqlite3_finalize(statement);
    check(sqlite3_exec(database, "COMMIT", NULL, NULL, NULL));
    sqlite3_close(database);
    if (has(argv + 5, "remove"))
        unlink(argv[1]);
    printf("%ld bytes read\n", bytes);
    return 0;
}
