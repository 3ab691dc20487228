add_executable(schedules main.c fit.c simulate.c timing.c)
target_link_libraries(schedules PRIVATE darkconv_static)
set_target_properties(schedules PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
