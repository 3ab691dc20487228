/* Runs a test on one instruction set, or reports it as skipped where the CPU lacks that.
 * usage: with_isa ISA COMMAND... */
#include "simd/isa.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    setenv("DARKCONV_ISA", argv[1], 1);
    if (strcmp(dc_isa_name(dc_isa_default()), argv[1]) != 0) {
        printf("skipped: this CPU lacks %s\n", argv[1]);
        return 77;
    }
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 2;
}
