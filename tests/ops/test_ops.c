/* The engine's operations, on the instruction set that DARKCONV_ISA names. */
#include "ops/trial.h"

Suite *test_suite(void) {
    Suite *suite = suite_create("operations");
    TCase *formulas = tcase_create("formulas");
    add_join_tests(formulas);
    add_rearranging_tests(formulas);
    add_weighted_tests(formulas);
    add_loss_tests(formulas);
    suite_add_tcase(suite, formulas);
    TCase *stock = tcase_create("stock");
    add_stock_tests(stock);
    suite_add_tcase(suite, stock);
    return suite;
}
