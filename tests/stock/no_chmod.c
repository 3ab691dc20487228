/* Preloaded, acts as a CIFS or exFAT mount: files can be written, but their modes cannot be changed. */
#include <errno.h>
#include <sys/stat.h>

int fchmod(int fd, mode_t mode) {
    (void)fd;
    (void)mode;
    errno = EPERM;
    return -1;
}
