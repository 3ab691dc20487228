darkconv_component(dc_train
    SOURCES average.c boxes.c chart.c checkpoint.c data_set.c history.c predictor.c run_files.c schedule.c score.c state.c
            trainer.c)

darkconv_component(dc_photo SOURCES photo.c)
