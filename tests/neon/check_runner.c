/* The part of Check's library that the numerical tests call, for a cross-compiler, which has only its header.
 * There is one suite. Each test runs in a process of its own. Emulation is slow, so of a loop test only
 * DARKCONV_TEST_LOOPS rounds run, spread evenly, and CK_RUN_CASE chooses a case as in Check. */
#include <check.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_CASES = 16, MOST_TESTS = 256 };

typedef struct fixture {
    SFun setup, teardown;
} fixture;

typedef struct entry {
    const TTest *test;
    int first, end;
} entry;

struct TCase {
    const char *name;
    fixture around_all, around_each;
    entry entries[MOST_TESTS];
    int count;
};

static TCase cases[MOST_CASES];
static int case_count, runs, failures;

Suite *suite_create(const char *name) { return (Suite *)name; }
void suite_add_tcase(Suite *suite, TCase *tests) {}
void tcase_set_timeout(TCase *tests, double seconds) {}
void tcase_fn_start(const char *name, const char *file, int line) {}
void _mark_point(const char *file, int line) {}
SRunner *srunner_create(Suite *suite) { return NULL; }
void srunner_free(SRunner *runner) {}
int srunner_ntests_failed(SRunner *runner) { return runs == 0 ? 1 : failures; }

TCase *tcase_create(const char *name) {
    if (case_count == MOST_CASES) abort();
    cases[case_count].name = name;
    return &cases[case_count++];
}

static void set_fixture(fixture *place, SFun setup, SFun teardown) {
    if (place->setup || place->teardown) abort();
    *place = (fixture){.setup = setup, .teardown = teardown};
}

void tcase_add_unchecked_fixture(TCase *tests, SFun setup, SFun teardown) {
    set_fixture(&tests->around_all, setup, teardown);
}

void tcase_add_checked_fixture(TCase *tests, SFun setup, SFun teardown) {
    set_fixture(&tests->around_each, setup, teardown);
}

void _tcase_add_test(TCase *tests, const TTest *test, int signal, int exit_status, int first, int end) {
    if (tests->count == MOST_TESTS) abort();
    tests->entries[tests->count++] = (entry){.test = test, .first = first, .end = end};
}

void _ck_assert_failed(const char *file, int line, const char *expression, const char *format, ...) {
    fprintf(stderr, "%s:%d: %s: ", file, line, expression);
    va_list arguments;
    va_start(arguments, format);
    if (format) vfprintf(stderr, format, arguments);
    va_end(arguments);
    _exit(1);
}

static void call(SFun function) {
    if (function) function();
}

static void run_test(const TCase *tests, const TTest *test, int round) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        call(tests->around_each.setup);
        test->fn(round);
        call(tests->around_each.teardown);
        _exit(0);
    }
    int status = 0;
    runs++;
    if (child > 0 && waitpid(child, &status, 0) == child && status == 0) return;
    failures++;
    fprintf(stderr, "\n%s failed in round %d\n", test->name, round);
}

void srunner_run_all(SRunner *runner, enum print_output mode) {
    const char *wanted = getenv("CK_RUN_CASE");
    const char *limit = getenv("DARKCONV_TEST_LOOPS");
    for (const TCase *tests = cases; tests < cases + case_count; tests++) {
        if (wanted && strcmp(wanted, tests->name) != 0) continue;
        call(tests->around_all.setup);
        for (const entry *e = tests->entries; e < tests->entries + tests->count; e++) {
            int all = e->end - e->first;
            int rounds = limit && atoi(limit) < all ? atoi(limit) : all;
            for (int i = 0; i < rounds; i++) run_test(tests, e->test, e->first + i * all / rounds);
        }
        call(tests->around_all.teardown);
    }
    printf("%d tests, %d failed\n", runs, failures);
}
