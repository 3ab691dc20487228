/* Checks when Darknet loads a cfg or weights, and saves that cannot damage the previous file. */
#include "plugin/harness.h"

#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TWO_LAYERS NET SAME("leaky", BN) SAME("linear", "")

enum { HEADER_BYTES = 20, FIRST_LAYER_BYTES = (4 * 4 + 4 * 4 * 9) * 4 };

static const char *weights_to_load;

static void load(void) { darknet_free(darknet_load("net.cfg", weights_to_load)); }

static void assert_stops(void (*action)(void), const char *message) {
    int status = in_child(action);
    assert_logged(message);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) == 1);
}

static void write_cfg(const char *text) { write_file("net.cfg", text, strlen(text)); }

START_TEST(a_mistake_stops_the_run_with_its_line) {
    write_cfg(NET CONV("size=3\nactivation=laeky"));
    assert_stops(load, "net.cfg:14:12: error");
}
END_TEST

START_TEST(what_is_no_cfg_stops_the_run) {
    write_cfg(_i ? "<!DOCTYPE html>\n<html></html>\n" : "");
    assert_stops(load, "stopped by the errors in net.cfg");
}
END_TEST

START_TEST(as_darknet_takes_stocks_reading) {
    setenv("DARKCONV_AS_DARKNET", "1", 1);
    network *net = load_text(NET CONV("size=3\nactivation=laeky"));
    ck_assert_int_eq(net->layers[0].activation, RELU);
    assert_logged("net.cfg:14:12: warning");
    darknet_free(net);
}
END_TEST

START_TEST(darknet_gets_clean_text) {
    network *net = load_text("\xEF\xBB\xBF" NET SAME("leaky", "") "[MaxPool]\r\nsize=2\r\nstride=2\r\n");
    ck_assert_int_eq(net->n, 2);
    ck_assert_int_eq(net->layers[1].type, MAXPOOL);
    ck_assert_int_eq(net->layers[1].out_h, 4);
    darknet_free(net);
}
END_TEST

START_TEST(a_section_of_the_original_loads_only_there) {
    write_cfg(TWO_LAYERS "[logistic]\n");
#ifdef DC_HOST_alexeyab
    assert_stops(load, "fork-section");
#else
    ck_assert_int_eq(in_child(load), 0);
#endif
}
END_TEST

START_TEST(a_cfg_may_be_a_pipe) {
    int ends[2];
    ck_assert(!pipe(ends) && write(ends[1], TWO_LAYERS, strlen(TWO_LAYERS)) > 0 && !close(ends[1]));
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    network *net = darknet_load(path, NULL);
    ck_assert_int_eq(net->n, 2);
    darknet_free(net);
}
END_TEST

static void read_data_file(void) {
    metadata data = get_metadata("net.cfg");
    _exit(data.classes != 2 || strcmp(data.names[1], "[b]") != 0);
}

START_TEST(a_data_file_called_cfg_is_left_alone) {
    write_file("names", "a\n[b]\n", 6);
    write_cfg("classes=2\nnames=names\n");
    ck_assert_int_eq(in_child(read_data_file), 0);
}
END_TEST

static void save_good_weights(void) {
    network *net = load_text(TWO_LAYERS);
    darknet_save(net, weights_to_load = "net.weights");
    darknet_free(net);
}

START_TEST(cut_weights_stop_the_run) {
    save_good_weights();
    ck_assert(!truncate("net.weights", HEADER_BYTES + FIRST_LAYER_BYTES + 40));
    assert_stops(load, "stopped because net.weights does not fit net.cfg");
    setenv("DARKCONV_AS_DARKNET", "1", 1);
    ck_assert_int_eq(in_child(load), 0);
}
END_TEST

START_TEST(a_backbone_loads) {
    save_good_weights();
    ck_assert(!truncate("net.weights", HEADER_BYTES + FIRST_LAYER_BYTES));
    ck_assert_int_eq(in_child(load), 0);
}
END_TEST

START_TEST(nan_in_weights_stops_the_run) {
    network *net = load_text(TWO_LAYERS);
    net->layers[1].weights[3] = NAN;
    darknet_save(net, weights_to_load = "net.weights");
    darknet_free(net);
    assert_stops(load, "NaN");
}
END_TEST

/* Past a file size limit, the kernel kills the writer or, if that is ignored, fails the write as a full disk does. */
static void save_into_a_limit(void) {
    network *net = load_text(NET "[convolutional]\nfilters=9000\nsize=3\nactivation=linear\n");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){600000, 600000});
    darknet_save(net, "last.backup");
}

START_TEST(an_interrupted_save_leaves_the_previous_file) {
    write_file("last.backup", "previous", 8);
    if (_i) {
        signal(SIGXFSZ, SIG_IGN);
        assert_stops(save_into_a_limit, "cannot save last.backup");
    } else {
        int status = in_child(save_into_a_limit);
        ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ);
    }
    char *kept = read_whole("last.backup", NULL);
    ck_assert_str_eq(kept, "previous");
    free(kept);
}
END_TEST

START_TEST(a_save_is_darknets_format_and_follows_links) {
    write_file("real", "", 0);
    ck_assert(!symlink("real", "net.weights"));
    network *net = load_text(TWO_LAYERS);
    darknet_save(net, "net.weights");
    size_t size, last = sizeof(float) * net->layers[1].nweights;
    char *bytes = read_whole("real", &size);
    ck_assert_uint_eq(size, HEADER_BYTES + FIRST_LAYER_BYTES + 4 * sizeof(float) + last);
    ck_assert_mem_eq(bytes + size - last, net->layers[1].weights, last);
    free(bytes);
    darknet_free(net);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("loading");
    TCase *tests = quiet_case(suite, "loading");
    tcase_add_test(tests, a_mistake_stops_the_run_with_its_line);
    tcase_add_loop_test(tests, what_is_no_cfg_stops_the_run, 0, 2);
    tcase_add_test(tests, as_darknet_takes_stocks_reading);
    tcase_add_test(tests, darknet_gets_clean_text);
    tcase_add_test(tests, a_section_of_the_original_loads_only_there);
    tcase_add_test(tests, a_cfg_may_be_a_pipe);
    tcase_add_test(tests, a_data_file_called_cfg_is_left_alone);
    tcase_add_test(tests, cut_weights_stop_the_run);
    tcase_add_test(tests, a_backbone_loads);
    tcase_add_test(tests, nan_in_weights_stops_the_run);
    tcase_add_loop_test(tests, an_interrupted_save_leaves_the_previous_file, 0, 2);
    tcase_add_test(tests, a_save_is_darknets_format_and_follows_links);
    return suite;
}
