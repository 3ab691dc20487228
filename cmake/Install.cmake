# What `cmake --install` and `cpack` deliver. The plugin installs its own files.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(staging ${PROJECT_BINARY_DIR}/staging)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/darkconv)
set(private_libraries jansson turbojpeg pthread ${CMAKE_DL_LIBS} m)

# Hidden visibility means nothing in an archive. Joining its objects into one lets the internal names become local,
# so that they cannot clash with a program's own.
add_custom_command(OUTPUT ${staging}/darkconv.o DEPENDS darkconv_static VERBATIM
    COMMAND ${CMAKE_LINKER} -r --whole-archive $<TARGET_FILE:darkconv_static> -o ${staging}/darkconv.o
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${staging}/darkconv.o)
add_library(darkconv_archive STATIC ${staging}/darkconv.o)
target_link_libraries(darkconv_archive INTERFACE ${private_libraries})
target_include_directories(darkconv_archive INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(darkconv_archive PROPERTIES
                      OUTPUT_NAME darkconv EXPORT_NAME static LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY ${staging})
set_target_properties(darkconv_shared PROPERTIES EXPORT_NAME darkconv)
set_target_properties(darkconv_cli PROPERTIES EXPORT_NAME cli)

# The same names for FetchContent as for find_package.
add_library(darkconv::darkconv ALIAS darkconv_shared)
add_library(darkconv::static ALIAS darkconv_archive)
add_executable(darkconv::cli ALIAS darkconv_cli)

install(TARGETS darkconv_cli darkconv_shared darkconv_archive EXPORT darkconv
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT darkconv NAMESPACE darkconv:: FILE darkconv-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${staging}/darkconv-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${staging}/darkconv-config-version.cmake DESTINATION ${package_folder})
install(DIRECTORY include/darkconv TYPE INCLUDE)

# Paths from the .pc file's own folder, so that it holds under any --prefix.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN private_libraries " -l" private_flags)
configure_file(cmake/darkconv.pc.in ${staging}/darkconv.pc @ONLY)
install(FILES ${staging}/darkconv.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(doc_folder ${CMAKE_INSTALL_DATAROOTDIR}/doc/darkconv)
install(DIRECTORY cfg examples DESTINATION ${CMAKE_INSTALL_DATADIR}/darkconv PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs DESTINATION ${doc_folder})
install(FILES README.md DESTINATION ${doc_folder} OPTIONAL)
install(FILES LICENSE DESTINATION ${doc_folder} RENAME copyright)

# The command describes itself, which takes running it.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT ${staging}/darkconv.1.gz ${staging}/darkconv.bash DEPENDS darkconv_cli VERBATIM
      COMMAND darkconv_cli manual man > ${staging}/darkconv.1
      COMMAND gzip -9nf ${staging}/darkconv.1
      COMMAND darkconv_cli manual bash > ${staging}/darkconv.bash)
  add_custom_target(darkconv_manual ALL DEPENDS ${staging}/darkconv.1.gz ${staging}/darkconv.bash)
  install(FILES ${staging}/darkconv.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${staging}/darkconv.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
          RENAME darkconv)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The darkconv project" CACHE STRING "The Maintainer field of the .deb")
  set(CPACK_PACKAGE_DESCRIPTION
      "Checks Darknet .cfg files, translates networks to PyTorch and back, and gives\nDarknet a fast convolutional layer with true gradients.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcpuinfo0, libgomp1") # opened at run time
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "graphviz, libjansson-dev, libturbojpeg0-dev")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, darknet, dataset-fashion-mnist")
  include(CPack)
endif()
