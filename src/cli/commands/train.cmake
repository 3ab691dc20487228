target_sources(darkconv_cli PRIVATE running.c) # for score and predict too
