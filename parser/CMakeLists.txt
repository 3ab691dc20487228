set(sources arena.c data.c decode.c diagnostics.c edit.c heads.c joins.c keys.c measure.c names.c network.c node.c options.c outline.c
    reader.c schema.c shapes.c sizes.c sniff.c source.c training.c values.c weights.c weights_header.c window.c
    ../src/io/atomic_file.c ../src/io/text.c)
darkconv_component(dc_parser SOURCES ${sources})
