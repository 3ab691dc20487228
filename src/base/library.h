/* Libraries that are opened on first use, and that we can do without. */
#ifndef DC_BASE_LIBRARY_H
#define DC_BASE_LIBRARY_H

#include <dlfcn.h>
#include <stddef.h>
#include <sys/auxv.h>

/* A handle for dlsym. Null if it is not installed, and in a static program, where it would bring a second libc. */
static inline void *dc_open_library(const char *name) { return getauxval(AT_BASE) ? dlopen(name, RTLD_LAZY) : NULL; }

#endif
