# libdarkconv-hank.so. That Darknet's structs are C++, in headers that include OpenCV's.
enable_language(CXX)
pkg_check_modules(OPENCV REQUIRED opencv4)
set(headers ${Darknet_hank_INCLUDE_DIR})
darkconv_list_fields(${CMAKE_CURRENT_BINARY_DIR}/darknet_fields.h ${headers}/darknet_layers.hpp
                     ${headers}/darknet_network.hpp ${headers}/darknet_enums.hpp ${headers}/darknet_internal.hpp)

add_library(dc_hank INTERFACE)
target_sources(dc_hank INTERFACE hooks.c host.cpp ${shared_sources})
target_include_directories(dc_hank SYSTEM INTERFACE ${headers} ${OPENCV_INCLUDE_DIRS})
target_include_directories(dc_hank INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(dc_hank INTERFACE DC_HOST_HEADER="${headers}/darknet_layers.hpp")
target_compile_features(dc_hank INTERFACE cxx_std_17)
target_compile_options(dc_hank INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-fvisibility=hidden>")
darkconv_preload_library(darkconv-hank hank ${libs})
