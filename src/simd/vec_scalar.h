/* Plain C as a one-lane vector. See vec.h. */
#include <math.h>

#define DC_LANES 1
#define DC_REGISTERS 16
#define DC_ISA(name) name##_scalar

typedef float dc_vec;
typedef unsigned dc_mask;

DC_INLINE dc_vec dc_vsplat(float x) { return x; }
DC_INLINE dc_vec dc_vload(const float *p) { return *p; }
DC_INLINE void dc_vstore(float *p, dc_vec v) { *p = v; }
DC_INLINE dc_mask dc_vmask(unsigned bits) { return bits & 1; }
DC_INLINE dc_vec dc_vload_masked(const float *p, dc_mask m) { return m ? *p : 0; }
DC_INLINE void dc_vstore_masked(float *p, dc_mask m, dc_vec v) {
    if (m) *p = v;
}
DC_INLINE dc_vec dc_vkeep(dc_mask m, dc_vec v) { return m ? v : 0; }
DC_INLINE dc_vec dc_vif_less(dc_vec a, dc_vec b, dc_vec x, dc_vec y) { return a < b ? x : y; }
DC_INLINE dc_vec dc_vmin(dc_vec a, dc_vec b) { return a < b ? a : b; }
DC_INLINE dc_vec dc_vmax(dc_vec a, dc_vec b) { return a > b ? a : b; }
DC_INLINE dc_vec dc_vfloor(dc_vec v) { return floorf(v); }
DC_INLINE float dc_vsum(dc_vec v) { return v; }
DC_INLINE void dc_vunzip(dc_vec a, dc_vec b, dc_vec out[2]) { out[0] = a, out[1] = b; }
DC_INLINE void dc_vzip(dc_vec even, dc_vec odd, dc_vec out[2]) { out[0] = even, out[1] = odd; }
DC_INLINE void dc_vtranspose(dc_vec v[DC_LANES]) { (void)v; }
