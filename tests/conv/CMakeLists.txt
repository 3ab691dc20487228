darkconv_test(conv test_conv.c)
