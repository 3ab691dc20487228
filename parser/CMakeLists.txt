set(sources arena.c bytes.c decode.c diagnostics.c edit.c heads.c host_checks.c hosts.c joins.c keys.c lost_name.c measure.c names.c network.c node.c options.c outline.c
    reader.c schema.c shapes.c sizes.c sniff.c source.c training.c values.c weights.c weights_header.c window.c)
darkconv_component(dc_parser SOURCES ${sources})

# The reference pages in docs/ come from the schema; a test keeps them current.
add_executable(dc_reference reference/main.c)
target_link_libraries(dc_reference PRIVATE darkconv_static)
if(PROJECT_IS_TOP_LEVEL)
  add_custom_target(reference
    COMMAND dc_reference keys > ${PROJECT_SOURCE_DIR}/docs/cfg-reference.md
    COMMAND dc_reference codes > ${PROJECT_SOURCE_DIR}/docs/diagnostics.md)
endif()
