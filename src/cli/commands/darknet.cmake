# For `darknet` and `run`: how to find the plugin and, by default, Darknet.
include(GNUInstallDirs)
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
if(DARKCONV_alexeyab_ROOT)
  set(default_darknet ${DARKCONV_alexeyab_ROOT})
elseif(DARKCONV_hank_ROOT)
  set(default_darknet ${DARKCONV_hank_ROOT})
else()
  set(default_darknet ${DARKCONV_pjreddie_ROOT})
endif()
target_sources(darkconv_cli PRIVATE launch.c ../plugin/advice.c ../plugin/settings.c)
set_source_files_properties(launch.c PROPERTIES COMPILE_DEFINITIONS
    "DC_LIBDIR_FROM_BINDIR=\"${libdir_from_bindir}\";DC_DEFAULT_DARKNET=\"${default_darknet}\"")
target_link_libraries(darkconv_cli PRIVATE ${CMAKE_DL_LIBS})
