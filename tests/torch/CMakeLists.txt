set(DARKCONV_PYTHON "" CACHE FILEPATH "A Python with PyTorch and pytest, for the tests; see scripts/python-env")

darkconv_test(torch_api test_api.c fuzz_safetensors.c)

# One skipped case makes its whole test a skip, so the files that need something from outside are tests of their own.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(quick ${here}/test_darknet.py ${here}/test_files.py ${here}/test_model.py)
darkconv_script_test(torch_corpus ${here}/run-pytest "${DARKCONV_PYTHON}" ${here}/test_corpus.py)
if(DARKCONV_SANITIZE)
  # A plain Python cannot load the sanitized library, and the other tests spend their time in code that is not ours.
  darkconv_script_test(torch_python ${here}/run-pytest "${DARKCONV_PYTHON}" ${quick} -k "not (compile or dynamic or lint)")
else()
  darkconv_script_test(torch_python ${here}/run-pytest "${DARKCONV_PYTHON}" ${quick} ${here}/test_gradients.py)
endif()
