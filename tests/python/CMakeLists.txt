if(DARKCONV_SANITIZE) # A plain Python cannot load the sanitized library.
  return()
endif()
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(pytest ${PROJECT_SOURCE_DIR}/tests/torch/run-pytest)

# One skipped case makes its whole test a skip, so the files that need something from outside are tests of their own.
darkconv_script_test(python_package ${pytest} "${DARKCONV_PYTHON}"
    ${here}/test_compare.py ${here}/test_network.py ${here}/test_photos.py ${here}/test_training.py)
darkconv_script_test(python_corpus ${pytest} "${DARKCONV_PYTHON}" ${here}/test_published.py)
darkconv_script_test(python_distributed ${pytest} "${DARKCONV_PYTHON}" ${here}/test_distributed.py)
