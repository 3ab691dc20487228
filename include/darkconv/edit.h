/* Changes a cfg's text, keeping its comments and layout. */
#ifndef DARKCONV_EDIT_H
#define DARKCONV_EDIT_H

#include <darkconv/network.h>

DC_BEGIN_DECLS

typedef struct dc_setting {
    int line; /* any line of the section, in the text as it is given; 0 for [net] */
    const char *key;
    const char *value; /* "" removes the key */
} dc_setting;

typedef struct dc_edit {
    bool fix;          /* apply every fix that is plainly right */
    int classes;       /* where not 0: set it in every head, and the filters before each */
    int width, height; /* where not 0: the input size */
    const dc_setting *settings;
    int setting_count;
    dc_host host; /* whose rules the fixes and the result follow */
} dc_edit;

/* *out is the new text, to free(), and `diagnostics` gets what is still wrong with it.
 *   DC_OK           the new text has no errors
 *   DC_INVALID      it has some; or, with *out null, the text is no cfg, or the changes asked for would break it
 *   DC_UNSUPPORTED  past a limit;  DC_NO_MEMORY;  both with *out null */
DC_API dc_status dc_edit_text(const char *text, size_t size, const char *name, const dc_edit *edit,
                              dc_diagnostics *diagnostics, char **out);

DC_END_DECLS

#endif
