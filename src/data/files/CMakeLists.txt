darkconv_component(dc_data_files SOURCES classes.c data_file.c findings.c label_path.c labels.c lists.c text_file.c)
target_include_directories(dc_data_files PRIVATE ${PROJECT_SOURCE_DIR})
