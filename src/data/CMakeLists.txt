add_subdirectory(files)
add_subdirectory(images)
add_subdirectory(setup)
