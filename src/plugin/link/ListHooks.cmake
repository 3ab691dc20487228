# Writes the linker's options for every hook in ARCHIVE to OUTPUT, so that nobody keeps that list by hand.
cmake_minimum_required(VERSION 3.21)
execute_process(COMMAND ${NM} --defined-only ${ARCHIVE} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " T __wrap_[A-Za-z0-9_]+" hooks "${symbols}")
list(TRANSFORM hooks REPLACE " T __wrap_" "")
# Our references to Darknet are weak, so they would take nothing from a static libdarknet. Only a GPU build has the
# functions left out here, and it needs their files anyway.
set(needed ${hooks})
list(FILTER needed EXCLUDE REGEX "cuda|gpu|^train_networks$")
list(TRANSFORM needed PREPEND --undefined=)
list(TRANSFORM hooks PREPEND --wrap=)
# A preloaded copy of the plugin stands down when it sees this symbol.
list(APPEND hooks ${needed} --undefined=dc_darknet_attach --export-dynamic-symbol=dc_darknet_attach "")
list(JOIN hooks "\n" text)
file(WRITE ${OUTPUT} "${text}")
