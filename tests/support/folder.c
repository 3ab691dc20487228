#include "support/folder.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char root[32];

static void make_root(void) {
    snprintf(root, sizeof root, "/tmp/darkconv-test-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(root));
}

static int unlock_folder(const char *path, const struct stat *status, int kind, struct FTW *position) {
    (void)status, (void)position;
    if (kind == FTW_D) chmod(path, 0700);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position) {
    (void)status, (void)kind, (void)position;
    return remove(path);
}

static void remove_root(void) {
    nftw(root, unlock_folder, 8, FTW_PHYS);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void enter_fresh_folder(void) {
    char folder[] = "XXXXXX";
    ck_assert(chdir(root) == 0 && mkdtemp(folder) && chdir(folder) == 0);
}

void test_use_fresh_folders(TCase *tests) {
    tcase_add_unchecked_fixture(tests, make_root, remove_root);
    tcase_add_checked_fixture(tests, enter_fresh_folder, NULL);
}

void test_write_text(const char *path, const char *text) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        char *folder = strndup(path, (size_t)(slash - path));
        mkdir(folder, 0777);
        free(folder);
    }
    FILE *file = fopen(path, "w");
    ck_assert_msg(file && fputs(text, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
}
