/* Darknet's .weights files: a header, then each layer's dc_tensors, as little-endian float32. */
#ifndef DARKCONV_WEIGHTS_H
#define DARKCONV_WEIGHTS_H

#include <darkconv/network.h>

DC_BEGIN_DECLS

#define DC_WEIGHTS_HEADER_MAX 20

typedef struct dc_weights_header {
    int32_t major, minor, revision; /* Darknet writes 0, 2, 5 */
    uint64_t seen;                  /* images trained on */
} dc_weights_header;

/* 20 bytes, or 16 in old files. */
DC_API size_t dc_weights_header_size(const dc_weights_header *header);
/* DC_INVALID if `size` bytes are too few. */
DC_API dc_status dc_weights_header_decode(const void *bytes, size_t size, dc_weights_header *out);
/* Returns how many bytes it wrote. */
DC_API size_t dc_weights_header_encode(const dc_weights_header *header, unsigned char bytes[DC_WEIGHTS_HEADER_MAX]);
/* Whether the file holds connected layers' weights as [in, out], as the very oldest do. */
DC_API bool dc_weights_transposed(const dc_weights_header *header);

/* Bytes after the header in a file that Darknet saves for this network. */
DC_API int64_t dc_weights_bytes(const dc_network *network);

typedef struct dc_weights_options {
    bool skip_values;   /* look only at the header and the length, not for NaN */
    bool need_complete; /* a file that ends exactly at an earlier layer is an error, not a backbone */
    int cutoff;         /* where not 0, only this many layers will be loaded, and the file may go on after them */
    bool for_training;  /* a whole file for another number of classes is no error: the heads start afresh */
} dc_weights_options;

typedef struct dc_weights_fit {
    dc_weights_header header;
    int64_t file_bytes, expected_bytes; /* header included */
    int layers;                         /* how many leading layers the file fills; all of them if it is complete */
    int other_classes; /* under for_training, the classes that the file is for if not the network's; else 0 */
    bool wrong_header; /* the values fit, but the header is not as long as its version says: see dc_weights_repair */
    int real_header_bytes;
} dc_weights_fit;

/* Whether a file fits the network and, if not, the likely cause. `options` and `fit` may be null.
 * DC_OK, DC_INVALID or DC_IO_ERROR; the last two come with a diagnostic. */
DC_API dc_status dc_weights_check(const dc_network *network, const char *path, const dc_weights_options *options,
                                  dc_diagnostics *diagnostics, dc_weights_fit *fit);
/* The same for a stream that can seek. */
DC_API dc_status dc_weights_check_stream(const dc_network *network, FILE *stream, const char *name,
                                         const dc_weights_options *options, dc_diagnostics *diagnostics,
                                         dc_weights_fit *fit);

/* Copies a file for which `fit` has wrong_header, with a right header. DC_IO_ERROR leaves the cause in errno. */
DC_API dc_status dc_weights_repair(const dc_weights_fit *fit, FILE *from, FILE *to);

/* Where one of a layer's tensors lies in the file that `fit` describes, in bytes from the file's start. It is -1 where
 * the tensor keeps its initial values: past a backbone's end, under dontload, or in a layer whose shape follows the
 * classes, if the file is for other_classes. `layer` must come from dc_network_layer. */
DC_API int64_t dc_weights_position(const dc_weights_fit *fit, const dc_layer *layer, const dc_tensor *tensor);

DC_END_DECLS

#endif
