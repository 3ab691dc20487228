target_sources(darkconv_cli PRIVATE transfer.c) # for import too
