pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

# template.py goes into the library as bytes, less the comment at its top, which is for us.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS template.py)
file(READ template.py template)
string(REGEX REPLACE "^(#[^\n]*\n)+" "" template "${template}")
string(HEX "${template}" template)
string(REGEX REPLACE "(..)" "0x\\1," template "${template}")
file(CONFIGURE OUTPUT template.inc CONTENT "${template}\n")

darkconv_component(darkconv_torch LIBS PkgConfig::JANSSON
    SOURCES activations.c dataset.c export.c graph.c import.c loss.c mapping.c model.c parameters.c python.c
            safetensors.c steps.c transfer.c)
target_include_directories(darkconv_torch PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
