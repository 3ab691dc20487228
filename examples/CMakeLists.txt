# A project of its own, as one that uses darkconv would be. It takes an installed darkconv or, given
# -DDARKCONV_GIT=URL, fetches and builds one.
cmake_minimum_required(VERSION 3.21)
project(darkconv_examples C)

if(DARKCONV_GIT)
  include(FetchContent)
  set(DARKCONV_TAG main CACHE STRING "The branch, tag or commit to fetch")
  FetchContent_Declare(darkconv GIT_REPOSITORY ${DARKCONV_GIT} GIT_TAG ${DARKCONV_TAG})
  FetchContent_MakeAvailable(darkconv)
else()
  find_package(darkconv 0.1 REQUIRED)
endif()

add_executable(shapes shapes.c)
target_link_libraries(shapes PRIVATE darkconv::darkconv)

add_executable(convolve convolve.c)
target_link_libraries(convolve PRIVATE darkconv::static)

add_executable(network network.c)
target_link_libraries(network PRIVATE darkconv::darkconv)
