/* Changes a cfg's text, keeping its comments and layout. */
#ifndef DARKCONV_EDIT_H
#define DARKCONV_EDIT_H

#include <darkconv/network.h>

DC_BEGIN_DECLS

typedef struct dc_edit {
    bool fix;          /* apply every fix that is plainly right */
    int classes;       /* where not 0: set it in every head, and the filters before each */
    int width, height; /* where not 0: the input size */
} dc_edit;

/* *out is the new text, to free(), and `diagnostics` gets what is still wrong with it.
 *   DC_OK           the new text has no errors
 *   DC_INVALID      it has some; or, with *out null, the text is no cfg, or the classes or the size do not suit it
 *   DC_UNSUPPORTED  past a limit;  DC_NO_MEMORY;  both with *out null */
DC_API dc_status dc_edit_text(const char *text, size_t size, const char *name, const dc_edit *edit,
                              dc_diagnostics *diagnostics, char **out);

DC_END_DECLS

#endif
