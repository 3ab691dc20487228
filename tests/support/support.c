#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>

void test_skip(const char *reason) {
    printf("skipped: %s\n", reason);
    exit(77);
}

const char *test_require_env(const char *name) {
    const char *value = getenv(name);
    if (value && *value) return value;
    printf("%s is not set\n", name);
    test_skip("it names something that this test needs");
}
