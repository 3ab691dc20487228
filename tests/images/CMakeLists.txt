add_library(images_fixture STATIC fixture.c)
target_link_libraries(images_fixture PUBLIC test_support)

darkconv_test(images_files test_files.c)
darkconv_isa_test(images_loader test_loader.c)
target_link_libraries(test_images_files PRIVATE images_fixture)
target_link_libraries(test_images_loader PRIVATE images_fixture)

if(DARKCONV_alexeyab_LIBRARY AND DARKCONV_alexeyab_IS_RECENT)
  darkconv_isa_test(images_alexeyab test_stock.c)
  target_link_libraries(test_images_alexeyab PRIVATE images_fixture ${CMAKE_DL_LIBS})
  target_include_directories(test_images_alexeyab SYSTEM PRIVATE ${DARKCONV_alexeyab_INCLUDE_DIR})
  target_compile_definitions(test_images_alexeyab PRIVATE DARKNET_LIBRARY="${DARKCONV_alexeyab_LIBRARY}")
endif()
