#include "base/atomic_file.h"
#include "fixture.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *contents(const char *path) {
    char text[64] = "";
    FILE *stream = fopen(path, "r");
    ck_assert(stream && fgets(text, sizeof text, stream) && fclose(stream) == 0);
    return text_of("%s", text);
}

START_TEST(the_old_file_stays_until_the_commit) {
    const char *path = scratch_file("target", "old", 3), *link = text_of("%s.link", path);
    ck_assert(chmod(path, 0640) == 0 && symlink(path, link) == 0);
    dc_atomic_file file;
    ck_assert_int_eq(dc_atomic_open(&file, link), DC_OK);
    fputs("new", file.stream);
    fflush(file.stream);
    ck_assert_str_eq(contents(path), "old");
    ck_assert_int_eq(dc_atomic_commit(&file), DC_OK);
    ck_assert_str_eq(contents(path), "new");
    struct stat status;
    ck_assert(lstat(link, &status) == 0 && S_ISLNK(status.st_mode));
    ck_assert(stat(path, &status) == 0 && (status.st_mode & 0777) == 0640);
}
END_TEST

START_TEST(a_failed_write_leaves_nothing_behind) {
    const char *path = scratch_file("full", "old", 3);
    dc_atomic_file file;
    ck_assert_int_eq(dc_atomic_open(&file, path), DC_OK);
    const char *temporary = text_of("%s", file.temporary);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 16, 1 << 16});
    fprintf(file.stream, "%*s", 1 << 17, "");
    ck_assert_int_eq(dc_atomic_commit(&file), DC_IO_ERROR);
    ck_assert_str_eq(contents(path), "old");
    ck_assert_int_ne(access(temporary, F_OK), 0);
    ck_assert_int_eq(dc_atomic_open(&file, text_of("%s/below", path)), DC_IO_ERROR);
}
END_TEST

Suite *test_suite(void) {
    TCase *tests;
    Suite *suite = suite_of("atomic_file", &tests);
    tcase_add_test(tests, the_old_file_stays_until_the_commit);
    tcase_add_test(tests, a_failed_write_leaves_nothing_behind);
    return suite;
}
