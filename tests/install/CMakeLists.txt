if(DARKCONV_SANITIZE OR CMAKE_CROSSCOMPILING)
  return() # A plain program can link to neither.
endif()
foreach(route prefix deb git)
  darkconv_script_test(install_${route} ${CMAKE_CURRENT_SOURCE_DIR}/test-install ${route})
endforeach()
