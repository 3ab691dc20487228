/* Stands in for a build of hank-ai's Darknet that has other structs, or that is for a GPU. */
#include <stdbool.h>

void forward(void) __asm__("_Z27forward_convolutional_layerRN7Darknet5LayerENS_12NetworkStateE");
int width(const int *net) __asm__("_Z13network_widthPN7Darknet7NetworkE");
void make_buffer(void *buffer) __asm__("_ZNSt13basic_filebufIcSt11char_traitsIcEEC1Ev");
void open_buffer(void *buffer, const char *path,
                 int mode) __asm__("_ZNSt13basic_filebufIcSt11char_traitsIcEE4openEPKcSt13_Ios_Openmode");

void forward(void) {}
void (*const first_forward)(void) = forward;
int width(const int *net) { return net[1]; }
bool built_with_cuda(void) { return FOR_GPU; }
const char *darknet_version_string(void) { return "5"; }

int open_cfg(void) {
    enum { IOS_IN = 1 << 3 };
    static void *buffer[128];
    make_buffer(buffer);
    open_buffer(buffer, "net.cfg", IOS_IN);
    return 0;
}
