darkconv_isa_test(nhwc test_schedules.c)
darkconv_test(nhwc_long_sums test_long_sums.c)

# The random graphs are mostly too small to stream, so these blocks of a MobileNet go through the same twin.
darkconv_isa_script_test(nhwc_streaming ${CMAKE_COMMAND} -E env DARKCONV_TEST_CFG=${CMAKE_CURRENT_SOURCE_DIR}/thin.cfg
                         DARKCONV_TEST_SEEDS=12 CK_RUN_CASE=graph $<TARGET_FILE:test_engine_graphs>)
