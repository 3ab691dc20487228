/* What every Check program shares. */
#ifndef DC_TEST_SUPPORT_H
#define DC_TEST_SUPPORT_H

#include <check.h>
#include <stddef.h>

/* Each program defines this. */
Suite *test_suite(void);

/* Call from test_suite(): ends the program as skipped. */
_Noreturn void test_skip(const char *reason);

/* Call from test_suite(): the value of an environment variable; skips the program if it is unset or empty. */
const char *test_require_env(const char *name);

#endif
