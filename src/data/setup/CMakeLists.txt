darkconv_component(dc_data_setup SOURCES anchors.c boxes.c check.c classifier.c image_list.c label_files.c network_files.c prepare.c run.c)
target_include_directories(dc_data_setup PRIVATE ${PROJECT_SOURCE_DIR})
