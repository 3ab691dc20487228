#include "plugin/advice.h"

#include "base/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The nearest folder above the library that has an include/ or a src-lib/, to free(); else null. */
static char *root_of(const char *library) {
    char *root = library ? realpath(library, NULL) : NULL;
    for (char *slash; root && (slash = strrchr(root, '/')) && slash > root;) {
        *slash = '\0';
        static const char *const marks[] = {"include", "src-lib/darknet.h"};
        for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
            char path[PATH_MAX];
            struct stat unused;
            if (snprintf(path, sizeof path, "%s/%s", root, marks[i]) < PATH_MAX && !stat(path, &unused)) return root;
        }
    }
    free(root);
    return NULL;
}

char *dc_rebuild_advice(const char *library) {
    char *root = root_of(library);
    char *shown = root && !strchr(root, '\'') ? dc_printable(root, strlen(root)) : NULL;
    char *advice = NULL;
    int size = asprintf(&advice,
                        "In darkconv's source folder, run this, and then use the darkconv in build/:\n"
                        "  cmake -S . -B build -DDARKNET_ROOT='%s' && cmake --build build",
                        shown ? shown : "FOLDER OF DARKNET");
    free(shown);
    free(root);
    return size < 0 ? NULL : advice;
}
