/* Stands in for a libdarknet.so with a command line, so that the launcher is tested where there is none.
 * It prints what it was started with, and fails as Darknet does if its first argument is "fail". */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The C library has an error() too, with other arguments. */
void error(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(3);
}

int main(int argc, char **argv) {
    if (strcmp(argv[1], "fail") == 0) error("Darknet's own message");
    printf("arguments=");
    for (int i = 1; i < argc; i++) printf("%s%s", i > 1 ? " " : "", argv[i]);
    const char *outputs = getenv("DARKCONV_OUTPUTS"), *preload = getenv("LD_PRELOAD");
    printf("\noutputs=%s\npreload=%s\n", outputs ? outputs : "", preload ? preload : "");
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0) printf("cpus=%d\n", CPU_COUNT(&cpus));
    return 0;
}
