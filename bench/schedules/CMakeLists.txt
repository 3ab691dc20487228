add_executable(schedules EXCLUDE_FROM_ALL main.c fit.c timing.c)
target_link_libraries(schedules PRIVATE darkconv_static)
set_target_properties(schedules PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
