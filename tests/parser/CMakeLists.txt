add_library(parser_fixture STATIC fixture.c invariants.c fuzz/target.c)
target_link_libraries(parser_fixture PUBLIC test_support)
foreach(name corpus edit files mistakes shapes weights)
  darkconv_test(parser_${name} ${name}.c)
  target_link_libraries(test_parser_${name} PRIVATE parser_fixture)
endforeach()

foreach(page keys:cfg-reference codes:diagnostics)
  string(REPLACE ":" ";" page ${page})
  list(GET page 0 part)
  list(GET page 1 file)
  darkconv_script_test(parser_reference_${part} sh -c "\"$0\" ${part} | diff \"$1\" -"
                       $<TARGET_FILE:dc_reference> ${PROJECT_SOURCE_DIR}/docs/${file}.md)
endforeach()
