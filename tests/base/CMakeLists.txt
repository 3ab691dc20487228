darkconv_test(threads test_threads.c)
target_link_libraries(test_threads PRIVATE OpenMP::OpenMP_C)

darkconv_test(machine test_machine.c)

darkconv_test(saving test_saving.c)
target_link_options(test_saving PRIVATE LINKER:--wrap=open,--wrap=fchmod,--wrap=fsync,--wrap=rename,--wrap=fallocate)

add_executable(show_threads show_threads.c)
target_link_libraries(show_threads PRIVATE darkconv_static)
darkconv_script_test(thread_settings ${CMAKE_CURRENT_SOURCE_DIR}/thread-settings $<TARGET_FILE:show_threads>)
