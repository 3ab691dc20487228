#include "cuda/engine.h"

#include <stdint.h>

typedef cudnnBackendDescriptor_t descriptor;

enum { MOST_CONFIGURATIONS = 64, MOST_DESCRIPTORS = 2 * MOST_CONFIGURATIONS + 16 };

/* Enough for split sums. Kernels that want more copy whole tensors, which is what we are here to avoid. */
enum { MODEST_WORKSPACE = 32 << 20 };

/* Descriptors that are destroyed together. */
typedef struct builder {
    dc_cuda *cuda;
    descriptor made[MOST_DESCRIPTORS];
    int count;
} builder;

typedef struct attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    const void *values;
} attribute;

static descriptor create(builder *b, cudnnBackendDescriptorType_t type) {
    descriptor made = NULL;
    dc_cudnn_check(b->cuda, cudnnBackendCreateDescriptor(type, &made));
    return b->made[b->count++] = made;
}

static void destroy_all(builder *b) {
    while (b->count--)
        if (b->made[b->count]) cudnnBackendDestroyDescriptor(b->made[b->count]);
}

/* The list ends at an attribute with no values. */
static cudnnStatus_t finalise(descriptor d, const attribute *list) {
    for (const attribute *a = list; a->values; a++) {
        cudnnStatus_t status = cudnnBackendSetAttribute(d, a->name, a->type, a->count, a->values);
        if (status != CUDNN_STATUS_SUCCESS) return status;
    }
    return cudnnBackendFinalize(d);
}

static descriptor describe(builder *b, cudnnBackendDescriptorType_t type, const attribute *list) {
    descriptor d = create(b, type);
    if (b->cuda->status == DC_OK) dc_cudnn_check(b->cuda, finalise(d, list));
    return d;
}

static descriptor describe_tensor(builder *b, dc_cuda_format format, int64_t id, int64_t n, int64_t c, int64_t h,
                                  int64_t w) {
    const int64_t extents[] = {n, c, h, w}, planar[] = {c * h * w, h * w, w, 1}, packed[] = {c * h * w, 1, w * c, c};
    cudnnDataType_t type = format.bf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
    return describe(b, CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                    (attribute[]){{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type},
                                  {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, extents},
                                  {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, format.packed ? packed : planar},
                                  {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id},
                                  {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &(int64_t){16}},
                                  {0}});
}

static descriptor describe_geometry(builder *b, const dc_conv_shape *s) {
    const int64_t dilation[] = {s->dilation, s->dilation}, stride[] = {s->stride_y, s->stride_x},
                  padding[] = {s->padding_y, s->padding_x};
    cudnnDataType_t sums = CUDNN_DATA_FLOAT;
    cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    return describe(b, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
                    (attribute[]){{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &sums},
                                  {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode},
                                  {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &(int64_t){2}},
                                  {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2, dilation},
                                  {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, 2, stride},
                                  {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, 2, padding},
                                  {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, 2, padding},
                                  {0}});
}

static const struct {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t x, w, y, geometry, alpha, beta;
} operations[DC_PASS_COUNT] = {
#define NAMES(pass, x, w, y)                                                                                           \
    CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##x, CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##w,                      \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##y, CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_CONV_DESC,            \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_BETA
    [DC_FORWARD] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, NAMES(FORWARD, X, W, Y)},
    [DC_BACKWARD_INPUT] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, NAMES(BWD_DATA, DX, W, DY)},
    [DC_BACKWARD_WEIGHTS] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                             NAMES(BWD_FILTER, X, DW, DY)},
#undef NAMES
};

static const int64_t tensor_ids[] = {'x', 'w', 'y'};

static descriptor describe_problem(builder *b, const dc_cuda_engine *e) {
    const dc_conv_shape *s = &e->shape;
    descriptor x = describe_tensor(b, e->format, tensor_ids[0], s->batch, s->channels, s->height, s->width);
    descriptor w =
        describe_tensor(b, e->format, tensor_ids[1], s->filters, s->channels / s->groups, s->size_y, s->size_x);
    descriptor y =
        describe_tensor(b, e->format, tensor_ids[2], s->batch, s->filters, dc_conv_out_height(s), dc_conv_out_width(s));
    descriptor geometry = describe_geometry(b, s);
    descriptor operation =
        describe(b, operations[e->pass].type,
                 (attribute[]){{operations[e->pass].x, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &x},
                               {operations[e->pass].w, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &w},
                               {operations[e->pass].y, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &y},
                               {operations[e->pass].geometry, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &geometry},
                               {operations[e->pass].alpha, CUDNN_TYPE_FLOAT, 1, &(float){1}},
                               {operations[e->pass].beta, CUDNN_TYPE_FLOAT, 1, &(float){0}},
                               {0}});
    return describe(b, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                    (attribute[]){{CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &operation},
                                  {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &b->cuda->cudnn},
                                  {0}});
}

/* cuDNN's configurations for the problem, most promising first. */
static int suggest(builder *b, descriptor problem, cudnnBackendHeurMode_t mode, descriptor *configurations) {
    descriptor heuristic =
        describe(b, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                 (attribute[]){{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &problem},
                               {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode},
                               {0}});
    for (int i = 0; i < MOST_CONFIGURATIONS; i++) configurations[i] = create(b, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    int64_t count = 0;
    if (b->cuda->status != DC_OK ||
        cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                 MOST_CONFIGURATIONS, &count, configurations) != CUDNN_STATUS_SUCCESS)
        return 0;
    return count < MOST_CONFIGURATIONS ? (int)count : MOST_CONFIGURATIONS;
}

/* Not one that computes in less than the precision asked for, or that takes a second to compile. */
static bool is_acceptable(builder *b, descriptor configuration) {
    descriptor engine = create(b, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cudnnBackendNumericalNote_t numerics[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    cudnnBackendBehaviorNote_t behaviours[CUDNN_BEHAVIOR_NOTE_TYPE_COUNT];
    int64_t engines = 0, numeric_count = 0, behaviour_count = 0;
    if (cudnnBackendGetAttribute(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &engines,
                                 &engine) ||
        cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                 CUDNN_NUMERICAL_NOTE_TYPE_COUNT, &numeric_count, numerics) ||
        cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                                 CUDNN_BEHAVIOR_NOTE_TYPE_COUNT, &behaviour_count, behaviours))
        return false;
    for (int64_t i = 0; i < numeric_count; i++)
        if (numerics[i] == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
            numerics[i] == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION)
            return false;
    for (int64_t i = 0; i < behaviour_count; i++)
        if (behaviours[i] == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) return false;
    return true;
}

static size_t workspace_bytes(descriptor plan) {
    int64_t bytes = 0, count = 0;
    cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count, &bytes);
    return (size_t)bytes;
}

/* Null if the configuration turns out not to apply, or to need a larger workspace. */
static descriptor make_plan(builder *b, descriptor configuration, size_t most_bytes) {
    descriptor plan = NULL;
    if (!is_acceptable(b, configuration) ||
        !dc_cudnn_check(b->cuda, cudnnBackendCreateDescriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, &plan)))
        return NULL;
    attribute list[] = {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &b->cuda->cudnn},
                        {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &configuration},
                        {0}};
    if (finalise(plan, list) == CUDNN_STATUS_SUCCESS && workspace_bytes(plan) <= most_bytes) return plan;
    cudnnBackendDestroyDescriptor(plan);
    return NULL;
}

static descriptor first_plan(dc_cuda *cuda, const dc_cuda_engine *engine, cudnnBackendHeurMode_t mode,
                             size_t most_bytes) {
    builder b = {.cuda = cuda};
    descriptor configurations[MOST_CONFIGURATIONS], plan = NULL;
    int count = suggest(&b, describe_problem(&b, engine), mode, configurations);
    for (int i = 0; i < count && !plan; i++) plan = make_plan(&b, configurations[i], most_bytes);
    destroy_all(&b);
    return plan;
}

/* A cuDNN handle takes about 9 MB, so only contexts that convolve have one. */
static bool prepare(dc_cuda *cuda, dc_cuda_engine *engine) {
    if (!cuda->cudnn && !dc_cudnn_check(cuda, cudnnCreate(&cuda->cudnn))) return cuda->cudnn = NULL, false;
    if (!engine->plan) engine->plan = first_plan(cuda, engine, CUDNN_HEUR_MODE_A, MODEST_WORKSPACE);
    if (!engine->plan) engine->plan = first_plan(cuda, engine, CUDNN_HEUR_MODE_A, SIZE_MAX);
    if (!engine->plan) engine->plan = first_plan(cuda, engine, CUDNN_HEUR_MODE_FALLBACK, SIZE_MAX);
    return dc_cudnn_check(cuda, engine->plan ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED);
}

void dc_cuda_convolve(dc_cuda *cuda, dc_cuda_lane lane, dc_cuda_engine *engine, const void *x, const void *w,
                      const void *y) {
    dc_cuda_buffer *workspace = &cuda->workspaces[lane];
    if (cuda->status != DC_OK || !prepare(cuda, engine)) return;
    if (!dc_cuda_reserve(cuda, workspace, workspace_bytes(engine->plan))) return;
    builder b = {.cuda = cuda};
    const void *tensors[] = {x, w, y};
    descriptor pointers =
        describe(&b, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                 (attribute[]){{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, 3, tensor_ids},
                               {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, 3, tensors},
                               {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace->data},
                               {0}});
    if (dc_cudnn_check(cuda, cudnnSetStream(cuda->cudnn, cuda->lanes[lane])))
        dc_cudnn_check(cuda, cudnnBackendExecute(cuda->cudnn, engine->plan, pointers));
    destroy_all(&b);
}

void dc_cuda_engine_clear(dc_cuda_engine *engine) {
    if (engine->plan) cudnnBackendDestroyDescriptor(engine->plan);
    engine->plan = NULL;
}
