#include <darkconv/base.h>

const char *dc_version(void) { return DC_VERSION; }

const char *dc_status_text(dc_status status) {
    switch (status) {
    case DC_OK: return "no error";
    case DC_INVALID: return "invalid input";
    case DC_UNSUPPORTED: return "not supported";
    case DC_NO_MEMORY: return "out of memory";
    case DC_IO_ERROR: return "cannot read or write a file";
    }
    return "unknown status";
}
