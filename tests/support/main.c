#include "support/support.h"

#include <stdlib.h>

int main(void) {
    setenv("CK_DEFAULT_TIMEOUT", "600", 0); /* Check's own 4 s is too short under sanitizers and emulation. */
    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
