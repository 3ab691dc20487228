# A cross-compiler seldom has cpuinfo. Without it, plans assume common cache sizes.
if(CMAKE_CROSSCOMPILING)
  find_library(CPUINFO_LIBRARY cpuinfo NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)
else()
  find_library(CPUINFO_LIBRARY cpuinfo REQUIRED)
endif()
set(libraries -pthread -l${CMAKE_DL_LIBS})
if(CPUINFO_LIBRARY)
  list(APPEND libraries ${CPUINFO_LIBRARY})
  set_source_files_properties(cpu.c PROPERTIES COMPILE_DEFINITIONS DC_HAVE_CPUINFO)
endif()

darkconv_component(dc_base
  SOURCES atomic_file.c base.c cgroup.c cpu.c parallel.c pool.c random.c text.c thread_settings.c waiter.c
  LIBS ${libraries})
set_property(GLOBAL APPEND PROPERTY DARKCONV_PLUGIN_LIBS ${libraries})
