darkconv_component(darkconv_io SOURCES ../src/io/atomic_file.c ../src/io/text.c)
