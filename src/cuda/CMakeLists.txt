# The object library dc_cuda, wherever there are CUDA and cuDNN. It is no part of libdarkconv, which needs neither.
option(DARKCONV_CUDA "Build the CUDA back end if CUDA and cuDNN are found" ON)
if(NOT DARKCONV_CUDA)
  return()
endif()

find_package(CUDAToolkit 12 QUIET)
find_path(CUDNN_INCLUDE_DIR cudnn_backend.h HINTS ${CUDAToolkit_INCLUDE_DIRS} PATHS /usr/local/cudnn/include)
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR} ${CUDNN_INCLUDE_DIR}/../lib
             PATHS /usr/local/cudnn/lib64)
if(CUDAToolkit_FOUND AND CUDNN_INCLUDE_DIR AND CUDNN_LIBRARY)
  if(NOT DEFINED ENV{CUDACXX})
    set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(NOT CUDAToolkit_FOUND OR NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "CUDA back end: not built, for want of cuDNN and a working nvcc 12 or later")
  return()
endif()
message(STATUS "CUDA back end: CUDA ${CUDAToolkit_VERSION} with ${CUDNN_LIBRARY}")

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # Turing, Ampere and Ada, Hopper; the driver compiles the last for later cards.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90 CACHE STRING "CUDA architectures")
endif()
enable_language(CUDA)

set(layer_kernels kernels/depthwise.cu kernels/epilogue.cu kernels/layout.cu kernels/pointwise.cu)
add_library(dc_cuda OBJECT block.c context.c engine.c replay.c route.c upload.c
            ${layer_kernels} kernels/layers.cu kernels/yolo.cu)
set_target_properties(dc_cuda PROPERTIES CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY None)
target_compile_options(dc_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fno-exceptions,-fno-threadsafe-statics>)
if(DARKCONV_WERROR)
  target_compile_options(dc_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
endif()
# The hardware's exp and reciprocal err by 1e-6, far inside TF32. The loss, held to stock's, does without them.
set_source_files_properties(${layer_kernels} PROPERTIES COMPILE_OPTIONS --use_fast_math)

# The shared runtime, which Darknet has loaded too: they must agree on the current device and the last error.
get_target_property(cudart CUDA::cudart IMPORTED_LOCATION)
target_include_directories(dc_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR})
target_link_libraries(dc_cuda PUBLIC ${cudart} ${CUDNN_LIBRARY})
set_target_properties(dc_cuda PROPERTIES DARKCONV_LIBS "${cudart};${CUDNN_LIBRARY}")
