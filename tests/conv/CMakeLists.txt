darkconv_test(conv test_conv.c)
darkconv_isa_test(conv_schedules test_schedules.c)
