if(DARKCONV_SANITIZE OR CMAKE_CROSSCOMPILING)
  return() # A plain program can link to neither.
endif()
foreach(route prefix deb git)
  darkconv_script_test(install_${route} ${CMAKE_CURRENT_SOURCE_DIR}/test-install ${route})
endforeach()
if(DARKCONV_alexeyab_INCLUDE_DIR)
  darkconv_script_test(install_without_library ${CMAKE_CURRENT_SOURCE_DIR}/without-library ${DARKCONV_alexeyab_INCLUDE_DIR})
endif()
