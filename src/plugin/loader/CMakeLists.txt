target_sources(dc_alexeyab INTERFACE batches.c host_images.c single.c)

# DC_LOADS_name, for the fields of load_args that older forks lack.
darkconv_read_declarations(header ${Darknet_alexeyab_INCLUDE_DIR}/darknet.h)
darkconv_words_in(fields "${header}" "struct load_args")
foreach(name contrastive mosaic_bound resize truth_size)
  if(name IN_LIST fields)
    target_compile_definitions(dc_alexeyab INTERFACE DC_LOADS_${name})
  endif()
endforeach()
