target_sources(dc_alexeyab INTERFACE batches.c host_images.c single.c)
