pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

# commands/NAME.c defines cli_NAME. An optional commands/NAME.cmake adds what that command needs to darkconv_cli.
file(GLOB commands CONFIGURE_DEPENDS commands/*.c)
file(GLOB extras CONFIGURE_DEPENDS commands/*.cmake)
foreach(command IN LISTS commands)
  get_filename_component(name ${command} NAME_WE)
  string(APPEND declarations "extern const cli_command cli_${name};\n")
  string(APPEND entries "&cli_${name}, ")
endforeach()
file(CONFIGURE OUTPUT command_list.c CONTENT
     "#include \"cli/cli.h\"\n${declarations}const cli_command *const cli_commands[] = {${entries}NULL};\n")

add_executable(darkconv_cli main.c cli.c describe.c graph.c report.c summary.c table.c tool.c ${commands} ${CMAKE_CURRENT_BINARY_DIR}/command_list.c)
target_link_libraries(darkconv_cli PRIVATE darkconv_static PkgConfig::POPT PkgConfig::JANSSON m)
set_target_properties(darkconv_cli PROPERTIES OUTPUT_NAME darkconv RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
foreach(extra IN LISTS extras)
  include(${extra})
endforeach()
