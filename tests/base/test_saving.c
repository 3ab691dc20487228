/* dc_atomic_file on awkward file systems, which the linker's --wrap imitates. */
#include "base/atomic_file.h"
#include "support/folder.h"
#include "support/support.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static struct {
    bool no_unnamed_files, no_chmod, target_is_mounted, disk_is_full;
    int folder_syncs;
} disk;

static int refuse(int error) {
    errno = error;
    return -1;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_open(const char *path, int flags, mode_t mode);
int __real_fchmod(int fd, mode_t mode);
int __real_fsync(int fd);
int __real_rename(const char *from, const char *to);
int __real_fallocate(int fd, int mode, off_t offset, off_t size);

int __wrap_open(const char *path, int flags, mode_t mode) {
    bool refused = disk.no_unnamed_files && (flags & O_TMPFILE) == O_TMPFILE;
    return refused ? refuse(EOPNOTSUPP) : __real_open(path, flags, mode);
}

int __wrap_fchmod(int fd, mode_t mode) { return disk.no_chmod ? refuse(EPERM) : __real_fchmod(fd, mode); }

int __wrap_fsync(int fd) {
    struct stat status;
    disk.folder_syncs += fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
    return __real_fsync(fd);
}

int __wrap_rename(const char *from, const char *to) {
    return disk.target_is_mounted ? refuse(EBUSY) : __real_rename(from, to);
}

int __wrap_fallocate(int fd, int mode, off_t offset, off_t size) {
    return disk.disk_is_full ? refuse(ENOSPC) : __real_fallocate(fd, mode, offset, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const char *contents(const char *path) {
    static char text[64];
    FILE *stream = fopen(path, "r");
    ck_assert(stream && fgets(text, sizeof text, stream) && fclose(stream) == 0);
    return text;
}

static struct stat status_of(const char *path) {
    struct stat status;
    ck_assert_int_eq(lstat(path, &status), 0);
    return status;
}

static void assert_no_temporary_file(void) {
    glob_t found;
    ck_assert_int_eq(glob(".darkconv*", 0, NULL, &found), GLOB_NOMATCH);
}

static dc_status save(const char *path, const char *text) {
    dc_atomic_file file;
    dc_status status = dc_atomic_open(&file, path);
    if (status != DC_OK) return status;
    fputs(text, file.stream);
    return dc_atomic_commit(&file);
}

static void assert_saves(const char *path) {
    ck_assert_int_eq(save(path, "new"), DC_OK);
    ck_assert_str_eq(contents(path), "new");
    assert_no_temporary_file();
}

/* Permissions mean nothing to root. */
static void become_ordinary_user(void) {
    if (geteuid() == 0) ck_assert(chown(".", NOBODY, NOBODY) == 0 && setegid(NOBODY) == 0 && seteuid(NOBODY) == 0);
}

/* The sanitizers cannot look for leaks in a process that has changed its user. */
static void become_first_user(void) { ck_assert(seteuid(getuid()) == 0 && setegid(getgid()) == 0); }

START_TEST(the_old_file_stays_until_the_commit) {
    disk.no_unnamed_files = _i;
    test_write_text("file", "old and longer");
    dc_atomic_file file;
    ck_assert_int_eq(dc_atomic_open(&file, "file"), DC_OK);
    fputs("new", file.stream);
    fflush(file.stream);
    ck_assert_str_eq(contents("file"), "old and longer");
    ck_assert_str_eq(contents(file.temporary), "new");
    ck_assert_int_eq(dc_atomic_commit(&file), DC_OK);
    ck_assert_str_eq(contents("file"), "new");
    ck_assert_int_eq(disk.folder_syncs, 1);
    assert_no_temporary_file();
}
END_TEST

START_TEST(a_failed_write_leaves_nothing_behind) {
    disk.no_unnamed_files = _i;
    test_write_text("file", "old");
    dc_atomic_file file;
    ck_assert_int_eq(dc_atomic_open(&file, "file"), DC_OK);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 16, 1 << 16});
    fprintf(file.stream, "%*s", 1 << 17, "");
    ck_assert_int_eq(dc_atomic_commit(&file), DC_IO_ERROR);
    ck_assert_str_eq(contents("file"), "old");
    assert_no_temporary_file();
}
END_TEST

START_TEST(a_kill_leaves_nothing_behind) {
    test_write_text("file", "old");
    pid_t child = fork();
    if (child == 0) {
        dc_atomic_file file;
        if (dc_atomic_open(&file, "file") != DC_OK || fputs("new", file.stream) < 0 || fflush(file.stream)) _exit(1);
        raise(SIGKILL);
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    ck_assert_str_eq(contents("file"), "old");
    assert_no_temporary_file();
}
END_TEST

START_TEST(the_owner_and_the_permissions_are_kept) {
    disk.no_unnamed_files = _i;
    umask(027);
    assert_saves("file");
    ck_assert_int_eq(status_of("file").st_mode & 0777, 0640);
    if (geteuid() == 0) ck_assert_int_eq(chown("file", NOBODY, NOBODY - 1), 0);
    ck_assert_int_eq(chmod("file", 0664), 0);
    struct stat before = status_of("file");
    assert_saves("file");
    struct stat after = status_of("file");
    ck_assert(after.st_uid == before.st_uid && after.st_gid == before.st_gid && after.st_mode == before.st_mode);
}
END_TEST

START_TEST(a_refused_chmod_neither_fails_nor_widens_access) {
    disk.no_unnamed_files = _i;
    disk.no_chmod = true;
    test_write_text("file", "old");
    ck_assert_int_eq(chmod("file", 0600), 0);
    assert_saves("file");
    ck_assert_int_eq(status_of("file").st_mode & 0777, 0600);
}
END_TEST

START_TEST(links_are_written_through_even_if_they_dangle) {
    ck_assert(mkdir("links", 0777) == 0 && symlink("../file", "links/near") == 0 && symlink("links/near", "far") == 0);
    for (int i = 0; i < 2; i++) {
        assert_saves("far");
        ck_assert(S_ISLNK(status_of("far").st_mode) && S_ISLNK(status_of("links/near").st_mode));
        ck_assert(S_ISREG(status_of("file").st_mode));
    }
}
END_TEST

START_TEST(a_writable_file_in_a_read_only_folder_is_saved) {
    become_ordinary_user();
    test_write_text("file", "old and longer");
    ck_assert_int_eq(chmod(".", 0555), 0);
    disk.disk_is_full = true;
    ck_assert(save("file", "new") == DC_IO_ERROR && errno == ENOSPC);
    ck_assert_str_eq(contents("file"), "old and longer");
    disk.disk_is_full = false;
    assert_saves("file");
    ck_assert(save("another", "new") == DC_IO_ERROR && errno == EACCES);
}
END_TEST

START_TEST(a_file_mounted_into_a_container_is_saved) {
    disk.no_unnamed_files = _i;
    disk.target_is_mounted = true;
    test_write_text("file", "old and longer");
    assert_saves("file");
}
END_TEST

START_TEST(what_cannot_be_written_is_refused_at_once) {
    become_ordinary_user();
    test_write_text("file", "old");
    ck_assert(chmod("file", 0444) == 0 && symlink("loop", "loop") == 0);
    const struct {
        const char *path;
        int error;
    } cases[] = {{"file", EACCES}, {"file/below", ENOTDIR}, {"missing/file", ENOENT},
                 {"loop", ELOOP},  {".", EISDIR},           {"", ENOENT}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        dc_atomic_file file;
        bool refused = dc_atomic_open(&file, cases[i].path) == DC_IO_ERROR && errno == cases[i].error;
        ck_assert_msg(refused, "'%s'", cases[i].path);
    }
}
END_TEST

START_TEST(a_pipe_is_written_and_not_replaced) {
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    ck_assert_int_eq(save("pipe", "new"), DC_OK);
    char text[8] = "";
    ck_assert_int_eq(read(reader, text, sizeof text - 1), 3);
    ck_assert(S_ISFIFO(status_of("pipe").st_mode));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("saving");
    TCase *tests = tcase_create("saving");
    test_use_fresh_folders(tests);
    tcase_add_checked_fixture(tests, NULL, become_first_user);
    tcase_add_loop_test(tests, the_old_file_stays_until_the_commit, 0, 2);
    tcase_add_loop_test(tests, a_failed_write_leaves_nothing_behind, 0, 2);
    tcase_add_test(tests, a_kill_leaves_nothing_behind);
    tcase_add_loop_test(tests, the_owner_and_the_permissions_are_kept, 0, 2);
    tcase_add_loop_test(tests, a_refused_chmod_neither_fails_nor_widens_access, 0, 2);
    tcase_add_test(tests, links_are_written_through_even_if_they_dangle);
    tcase_add_test(tests, a_writable_file_in_a_read_only_folder_is_saved);
    tcase_add_loop_test(tests, a_file_mounted_into_a_container_is_saved, 0, 2);
    tcase_add_test(tests, what_cannot_be_written_is_refused_at_once);
    tcase_add_test(tests, a_pipe_is_written_and_not_replaced);
    suite_add_tcase(suite, tests);
    return suite;
}
