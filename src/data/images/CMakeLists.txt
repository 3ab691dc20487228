pkg_check_modules(TURBOJPEG REQUIRED IMPORTED_TARGET GLOBAL libturbojpeg)
pkg_check_modules(STB REQUIRED stb)

darkconv_component(dc_images
    SOURCES augment_classifier.c augment_detector.c drawing.c draws.c effects.c fit.c image.c image_set.c loader.c probe.c
            resample.c stb.c task.c
    KERNELS kernels.c
    LIBS PkgConfig::TURBOJPEG)
target_include_directories(dc_images SYSTEM PRIVATE ${STB_INCLUDE_DIRS})
set_property(GLOBAL APPEND PROPERTY DARKCONV_PLUGIN_LIBS ${TURBOJPEG_LINK_LIBRARIES})
set_source_files_properties(stb.c PROPERTIES COMPILE_OPTIONS -w) # stb draws warnings
