darkconv_test(block test_block.c)
