# darknet_HOST: what a program links to use that Darknet's library, where there is one.
foreach(host pjreddie alexeyab)
  if(Darknet_${host}_LIBRARY)
    add_library(darknet_${host} SHARED IMPORTED GLOBAL)
    set_target_properties(darknet_${host} PROPERTIES IMPORTED_LOCATION ${Darknet_${host}_LIBRARY} IMPORTED_NO_SONAME ON
        INTERFACE_INCLUDE_DIRECTORIES "${Darknet_${host}_INCLUDE_DIR};${CMAKE_CURRENT_BINARY_DIR}/../${host}"
        INTERFACE_COMPILE_DEFINITIONS DC_HOST_${host})
    # A GPU build needs the driver, which a container or a login node that only compiles does not have.
    target_link_options(darknet_${host} INTERFACE LINKER:--allow-shlib-undefined)
    set(demo_host ${host})
  endif()
endforeach()

find_package(ZLIB)
if(demo_host AND ZLIB_FOUND AND PROJECT_IS_TOP_LEVEL)
  add_executable(darkconv-demo fashion.c)
  target_link_libraries(darkconv-demo PRIVATE darknet_${demo_host} ZLIB::ZLIB m)
  set_target_properties(darkconv-demo PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
