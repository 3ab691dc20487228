/* Published networks: Darknet's own shapes, no false alarms, and trained weights that fit. */
#include "fixture.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static glob_t files;

/* These two do hold mistakes: a mask past num, and two anchors with no comma between. */
static const char *known_mistake(const char *path) {
    return strstr(path, "/cspx-p7-mish.cfg")      ? "head-anchors"
           : strstr(path, "/cspx-p7-mish_hp.cfg") ? "bad-list"
                                                  : NULL;
}

static void compare_row(char *row) {
    enum {
        INDEX,
        SECTION,
        OUT_W,
        OUT_H,
        OUT_C,
        OUTPUTS,
        SIZE,
        STRIDE_X,
        STRIDE_Y,
        PADDING,
        DILATION,
        GROUPS,
        WEIGHTS,
        COLUMNS
    };
    int cell[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) cell[i] = atoi(strsep(&row, "\t"));
    const dc_layer *l = layer(cell[INDEX]);
    if (cell[OUT_C])
        assert_output(l->index, cell[OUT_C], cell[OUT_H], cell[OUT_W]);
    else
        assert_output(l->index, cell[OUTPUTS], 1, 1);
    ck_assert_int_eq(l->window.padding, cell[PADDING]);
    if (l->type != DC_LAYER_CONVOLUTIONAL) return;
    const dc_window *w = &l->window;
    const dc_layer *owner = l->shares < 0 ? l : layer(l->shares);
    ck_assert(w->size == cell[SIZE] && w->stride_w == cell[STRIDE_X] && w->stride_h == cell[STRIDE_Y] &&
              w->dilation == cell[DILATION] && w->groups == cell[GROUPS] &&
              owner->tensors[owner->tensor_count - 1].count == cell[WEIGHTS]);
}

START_TEST(reads_as_darknet_does) {
    const char *path = files.gl_pathv[_i], *mistake = known_mistake(path),
               *stem = text_of("%.*s", (int)strlen(path) - 4, path);
    found = dc_diagnostics_create();
    ck_assert_msg(dc_network_load(path, NULL, found, &network) == (mistake ? DC_INVALID : DC_OK), "%s", listing());
    if (mistake) {
        ck_assert_ptr_nonnull(strstr(listing(), mistake));
        dc_network_destroy(network);
        ck_assert_int_eq(dc_network_load(path, &(dc_read_options){.lenient_anchors = true}, NULL, &network), DC_OK);
    }
    for (int i = 0; i < dc_network_size(network); i++) ck_assert_int_gt(layer(i)->output.c, 0);

    FILE *golden = fopen(text_of("%s.shapes.tsv", stem), "r");
    if (!golden) return; /* Darknet crashes on it. */
    char row[256];
    int rows = -1;
    for (; fgets(row, sizeof row, golden); rows++)
        if (rows >= 0) compare_row(row);
    fclose(golden);
    ck_assert_int_eq(rows, dc_network_size(network));

    const char *weights = text_of("%s.weights", stem);
    if (access(weights, R_OK) != 0) return;
    size_t before = dc_diagnostics_size(found);
    dc_weights_fit fit;
    ck_assert_int_eq(dc_weights_check(network, weights, NULL, found, &fit), DC_OK);
    ck_assert(fit.file_bytes == fit.expected_bytes && dc_diagnostics_size(found) == before);
}
END_TEST

Suite *test_suite(void) {
    const char *corpus = test_require_env("DARKCONV_CORPUS");
    char pattern[4096];
    snprintf(pattern, sizeof pattern, "%s/*/*/*.cfg", corpus);
    if (glob(pattern, 0, NULL, &files) != 0) test_skip("DARKCONV_CORPUS holds no cfgs");
    TCase *tests;
    Suite *suite = suite_of("corpus", &tests);
    tcase_add_loop_test(tests, reads_as_darknet_does, 0, (int)files.gl_pathc);
    return suite;
}
