target_sources(dc_alexeyab INTERFACE iterations.c start.c)
