# Writes OUTPUT: a weak function that returns success for each one that DARKNET or PLUGIN imports from NVIDIA.
cmake_minimum_required(VERSION 3.21)
execute_process(COMMAND ${NM} --dynamic --undefined-only ${DARKNET} ${PLUGIN} OUTPUT_VARIABLE symbols
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " U (__cuda|cuda[A-Z]|cudnn[A-Z]|cublas|curand|cu[A-Z])[A-Za-z0-9_]*" names "${symbols}")
list(REMOVE_DUPLICATES names)
list(TRANSFORM names REPLACE " U (.*)" "__attribute__((weak)) long \\1(void) { return 0<END> }\n")
list(JOIN names "" text)
string(REPLACE "<END>" ";" text "${text}")
file(WRITE ${OUTPUT} "${text}")
