# cpuinfo is opened at run time, so only its header is needed. A cross-compiler seldom has that.
if(NOT CMAKE_CROSSCOMPILING)
  pkg_check_modules(CPUINFO REQUIRED libcpuinfo)
  set_source_files_properties(cpu.c PROPERTIES COMPILE_DEFINITIONS DC_HAVE_CPUINFO
                              INCLUDE_DIRECTORIES "${CPUINFO_INCLUDE_DIRS}")
endif()

set(libraries -pthread -l${CMAKE_DL_LIBS})
darkconv_component(dc_base
  SOURCES atomic_file.c base.c cgroup.c cpu.c folders.c parallel.c pool.c random.c text.c thread_settings.c waiter.c
  LIBS ${libraries})
set_property(GLOBAL APPEND PROPERTY DARKCONV_PLUGIN_LIBS ${libraries})
