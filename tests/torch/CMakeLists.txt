set(DARKCONV_PYTHON "" CACHE FILEPATH "A Python with PyTorch and pytest, for the tests; see scripts/python-env")

darkconv_test(torch_api test_api.c fuzz_safetensors.c)
darkconv_script_test(torch_python ${CMAKE_CURRENT_SOURCE_DIR}/run-pytest "${DARKCONV_PYTHON}")
if(DARKCONV_SANITIZE)
  # A plain Python cannot load the sanitized library, and the other tests spend their time in code that is not ours.
  set_property(TEST torch_python APPEND PROPERTY ENVIRONMENT
               "PYTEST_ADDOPTS=--ignore-glob=/*/test_gradients.py -k 'not (distributed or compile or dynamic or lint)'")
endif()
