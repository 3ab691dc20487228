/* Scratch files for tests. */
#ifndef DC_TEST_FOLDER_H
#define DC_TEST_FOLDER_H

#include <check.h>

/* Each of the case's tests starts in an empty folder of its own, which is removed even if it fails. */
void test_use_fresh_folders(TCase *tests);

/* Writes a file, and any folders on the way to it. */
void test_write_text(const char *path, const char *text);

#endif
