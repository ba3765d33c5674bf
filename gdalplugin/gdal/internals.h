/* Every symbol, offset and layout of GDAL's that its C headers do not promise, but for the hooked
 * functions of hooks.def. Layouts hold from 3.6 to 3.13, and are checked in the running library. */
#pragma once

#include "gdalplugin/gdal/api.h"

/* ---- Functions. Methods have their object first. ---- */

#define GDAL_INTERNALS(F)                                                                          \
    F(GDALWarpOptions *, warp_options, (void *), "_ZN17GDALWarpOperation10GetOptionsEv")           \
    F(void *, create_destination_buffer, (void *, int, int, int *),                                \
      "_ZN17GDALWarpOperation23CreateDestinationBufferEiiPi")                                      \
    F(CPLErr, compute_source_window,                                                               \
      (void *, int, int, int, int, int *, int *, int *, int *, double *, double *, double *),      \
      "_ZN17GDALWarpOperation19ComputeSourceWindowEiiiiPiS0_S0_S0_PdS1_S1_")                       \
    F(void *, clone_transformer, (void *), "_Z20GDALCloneTransformerPv")                           \
    F(int, enter_dataset, (GDALDatasetH, GDALRWFlag),                                              \
      "_ZN11GDALDataset14EnterReadWriteE10GDALRWFlag")                                             \
    F(void, leave_dataset, (GDALDatasetH), "_ZN11GDALDataset14LeaveReadWriteEv")                   \
    F(CPLErr, flush_block, (GDALRasterBandH, int, int, int),                                       \
      "_ZN14GDALRasterBand10FlushBlockEiii")                                                       \
    F(void, hold_dirty_blocks, (void), "_ZN15GDALRasterBlock27EnterDisableDirtyBlockFlushEv")      \
    F(void, release_dirty_blocks, (void), "_ZN15GDALRasterBlock27LeaveDisableDirtyBlockFlushEv")   \
    F(CPLErr, read_memory_row, (GDALRasterBandH, int, int, void *),                                \
      "_ZN13MEMRasterBand10IReadBlockEiiPv")                                                       \
    F(CPLErr, write_memory_row, (GDALRasterBandH, int, int, void *),                               \
      "_ZN13MEMRasterBand11IWriteBlockEiiPv")                                                      \
    /* These two are public, but not in every release. */                                          \
    F(CPLErr, cutline_masker,                                                                      \
      (const void *, int, GDALDataType, int, int, int, int, GByte **, int, void *, int *),         \
      "GDALWarpCutlineMaskerEx")                                                                   \
    F(double, nodata_replacement, (GDALDataType, double), "GDALGetNoDataReplacementValue")

/* Each is NULL if this libgdal lacks it. */
typedef struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define MEMBER(result, name, parameters, symbol) result(*name) parameters;
    GDAL_INTERNALS(MEMBER)
#undef MEMBER
} GdalInternals;

extern GdalInternals internals;

/* After gdal_bind(). */
void internals_bind(void);

/* The prefixes of libtiff's and PROJ's functions in a libgdal that has its own copies. */
#define INTERNAL_TIFF_PREFIX "gdal_"
#define INTERNAL_PROJ_PREFIX "internal_"

/* ---- C++ objects ---- */

/* Whether a band, dataset or file handle is of exactly this class. In the Itanium ABI, the word
 * before a virtual table points to the type's description, whose second word is its name: the
 * length, then the letters. */
static inline bool object_is(const void *object, const char *class_name)
{
    const char *const *type = (*(const char *const *const *const *)object)[-1];
    const char *name = type ? type[1] : "";
    while (*name == '*' || (*name >= '0' && *name <= '9'))
        name++;
    return strcmp(name, class_name) == 0;
}

/* ---- Warp operations ---- */

/* GDALWarpOperation::m_bIsTranslationOnPixelBoundaries: GDAL then warps by nearest. */
static inline bool operation_is_whole_pixel_shift(const void *operation)
{
    return ((const unsigned char *)operation)[96] == 1;
}

/* GDALWarpOptions::eTieStrategy, in a release that has it. */
static inline int options_tie_strategy(const GDALWarpOptions *options)
{
    return *(const int *)((const char *)options + 264);
}

/* ---- Reads ---- */

/* GDALRasterIOExtraArg::bOperateInBufType, from version 3 on. It follows bUseOnlyThisScale. */
static inline bool extra_operates_in_buffer_type(const GDALRasterIOExtraArg *extra)
{
    return ((const int *)(&extra->dfYSize + 1))[1] != 0;
}

/* ---- The leading fields of transformers ---- */

/* GDALTransformerInfo */
typedef struct {
    char signature[4];
    const char *class_name;
    void (*methods[4])(void);
} TransformerHeader;

/* GDALApproxTransformInfo */
typedef struct {
    TransformerHeader header;
    GDALTransformerFunc base_function;
    void *base_argument;
    double max_error[2]; /* forward, reverse */
} ApproximatorLayout;

/* Between one image's pixels and its coordinates: `argument` if set, else the geotransform. */
typedef struct {
    double geotransform[6], inverse[6];
    void *argument;
    GDALTransformerFunc function;
} ImageSideLayout;

/* GDALGenImgProjTransformInfo */
typedef struct {
    TransformerHeader header;
    ImageSideLayout source;
    void *reprojection;
    GDALTransformerFunc reproject;
    ImageSideLayout destination;
} ImageToImageLayout;

/* GDALReprojectionTransformInfo */
typedef struct {
    TransformerHeader header;
    char **options;
    double time;
    OGRCoordinateTransformationH transformations[2]; /* forward, reverse */
} ReprojectionLayout;

/* `argument` must belong to one of GDAL's own transformers. */
static inline bool has_class(const void *argument, const char *class_name)
{
    const TransformerHeader *header = argument;
    return memcmp(header->signature, "GTI2", 4) == 0 && strcmp(header->class_name, class_name) == 0;
}
