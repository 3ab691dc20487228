# Shared with gradcheck.
target_sources(darkconv_cli PRIVATE convolutions.c)
