/* What the plugin and the commands both tell a user whose Darknet they cannot work with as it is. */
#ifndef DC_PLUGIN_ADVICE_H
#define DC_PLUGIN_ADVICE_H

#define DC_LINK_TIME_ADVICE                                                                                            \
    "Link the plugin in instead, by adding one argument to the build of AlexeyAB's Darknet:\n"                         \
    "  make -f DIR/darkconv-darknet.mk ...\n"                                                                          \
    "  cmake -DCMAKE_PROJECT_INCLUDE=DIR/darkconv-darknet.cmake ...\n"                                                 \
    "where `darkconv darknet --link-dir` prints DIR."

#define DC_HANK_ADVICE "`darkconv darknet detector ...` stands in for the command of hank-ai's Darknet."

/* Takes the name of the executable or library. One of the two pieces of advice follows it. */
#define DC_OUT_OF_REACH "preloading cannot reach %s, which calls its own layers directly.\n"

/* How to build darkconv for the Darknet that has this library, which may be null. To free(); null when out of memory.
 */
char *dc_rebuild_advice(const char *library);

#endif
