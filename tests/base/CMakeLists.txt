darkconv_test(threads test_threads.c)
target_link_libraries(test_threads PRIVATE OpenMP::OpenMP_C)
