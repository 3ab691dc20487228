darkconv_plugin_part(layers SOURCES attach.c crop.c deltas.c heads.c joins.c pools.c repairs.c weighted.c yolo.c)
