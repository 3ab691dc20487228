target_sources(darkconv_cli PRIVATE image_files.c)
