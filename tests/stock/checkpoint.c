/* What only a save in progress can show: a bad value anywhere in it, and signals that arrive during it. */
#include "train/checkpoint.h"

#include "support/support.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HEADER_WORDS = 5, WORDS = 40 };

static char folder[] = "/tmp/darkconv-checkpoint-XXXXXX";

static void enter_folder(void) { ck_assert(mkdtemp(folder) && chdir(folder) == 0); }

/* This fails if a temporary file remains. */
static void leave_folder(void) {
    unlink("a.weights");
    ck_assert_int_eq(rmdir(folder), 0);
}

START_TEST(a_value_that_is_not_finite_is_found_anywhere_after_the_header) {
    for (int place = 0; place < WORDS; place++) {
        float words[WORDS] = {0};
        words[place] = place % 2 ? NAN : -INFINITY;
        dc_checkpoint checkpoint;
        ck_assert_int_eq(dc_checkpoint_open(&checkpoint, "a.weights"), DC_OK);
        ck_assert_int_eq(dc_checkpoint_write(&checkpoint, words, 3 * sizeof(float)), DC_OK);
        ck_assert_int_eq(dc_checkpoint_write(&checkpoint, words + 3, sizeof words - 3 * sizeof(float)), DC_OK);
        ck_assert_int_eq(dc_checkpoint_commit(&checkpoint, false), place < HEADER_WORDS ? DC_OK : DC_INVALID);
        ck_assert_int_eq(unlink("a.weights") == 0, place < HEADER_WORDS);
    }
}
END_TEST

static void save_through_two_signals(void) {
    const float words[WORDS] = {0};
    dc_checkpoint checkpoint;
    if (dc_checkpoint_open(&checkpoint, "a.weights") != DC_OK) _exit(1);
    dc_stop_request(SIGINT);
    if (dc_stop_requested() != SIGINT || dc_checkpoint_write(&checkpoint, words, sizeof words) != DC_OK) _exit(2);
    usleep(150000);
    dc_stop_request(SIGTERM);
    dc_checkpoint_write(&checkpoint, words, sizeof words);
    _exit(3);
}

START_TEST(a_second_signal_drops_the_save_in_progress) {
    pid_t child = fork();
    if (child == 0) save_through_two_signals();
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    ck_assert_int_ne(access("a.weights", F_OK), 0);
}
END_TEST

START_TEST(preparing_makes_folders_and_changes_no_file) {
    bool created = false;
    ck_assert(dc_checkpoint_prepare("a/b", "net", &created) == DC_OK && created);
    FILE *last = fopen("a/b/net_last.weights", "w");
    ck_assert(last && fputs("good", last) >= 0 && fclose(last) == 0);
    ck_assert(dc_checkpoint_prepare("a/b", "net", &created) == DC_OK && !created);
    ck_assert_int_eq(dc_checkpoint_prepare("a/b/net_last.weights", "net", &created), DC_IO_ERROR);
    struct stat file;
    ck_assert(stat("a/b/net_last.weights", &file) == 0 && file.st_size == 4);
    ck_assert(unlink("a/b/net_last.weights") == 0 && rmdir("a/b") == 0 && rmdir("a") == 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("checkpoint");
    TCase *tests = tcase_create("checkpoint");
    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_add_test(tests, a_value_that_is_not_finite_is_found_anywhere_after_the_header);
    tcase_add_test(tests, a_second_signal_drops_the_save_in_progress);
    tcase_add_test(tests, preparing_makes_folders_and_changes_no_file);
    suite_add_tcase(suite, tests);
    return suite;
}
