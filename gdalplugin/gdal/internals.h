/* Every symbol, offset and layout of GDAL's that its C headers do not promise, but for the hooked
 * functions of hooks.def. Layouts hold from 3.6 to 3.13, and are checked in the running library. */
#pragma once

#include "gdalplugin/gdal/api.h"

/* ---- Functions. Methods have their object first. ---- */

/* The results of VRTSimpleSource::GetSrcDstWindow: the exact source window, the one in whole
 * pixels, the part of the buffer that it fills, and whether there was an error. */
#define SOURCE_WINDOWS                                                                             \
    double *, double *, double *, double *, int *, int *, int *, int *, int *, int *, int *,       \
        int *, bool *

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
    F(double, warp_working_bytes, (const void *, int, int, int, int),                              \
      "_ZNK17GDALWarpOperation25GetWorkingMemoryForWindowEiiii")                                   \
    F(CPLErr, warp_block, (GDALDatasetH, int, int), "_ZN16VRTWarpedDataset12ProcessBlockEii")      \
    F(GDALDatasetH, hold_pooled, (GDALDatasetH, bool),                                             \
      "_ZNK20GDALProxyPoolDataset20RefUnderlyingDatasetEb")                                        \
    F(void, let_go_pooled, (GDALDatasetH, GDALDatasetH),                                           \
      "_ZNK20GDALProxyPoolDataset22UnrefUnderlyingDatasetEP11GDALDataset")                         \
    F(GDALRasterBandH, source_band, (void *), "_ZNK15VRTSimpleSource13GetRasterBandEv")            \
    F(GDALRasterBandH, source_masked_band, (void *),                                               \
      "_ZN15VRTSimpleSource19GetMaskBandMainBandEv")                                               \
    F(CPLXMLNode *, simple_source_xml, (void *, const char *),                                     \
      "_ZN15VRTSimpleSource14SerializeToXMLEPKc")                                                  \
    F(CPLXMLNode *, complex_source_xml, (void *, const char *),                                    \
      "_ZN16VRTComplexSource14SerializeToXMLEPKc")                                                 \
    F(double, source_lookup, (void *, double), "_ZN16VRTComplexSource11LookupValueEd")             \
    /* Of each of these two pairs, a release has one. */                                           \
    F(bool, vrt_reads_together, (GDALDatasetH), "_ZNK10VRTDataset27CheckCompatibleForDatasetIOEv") \
    F(bool, old_vrt_reads_together, (GDALDatasetH),                                                \
      "_ZN10VRTDataset27CheckCompatibleForDatasetIOEv")                                            \
    F(int, source_window, (void *, double, double, double, double, int, int, int, SOURCE_WINDOWS), \
      "_ZN15VRTSimpleSource15GetSrcDstWindowEddddii18GDALRIOResampleAlgPdS1_S1_S1_PiS2_S2_S2_S2_"  \
      "S2_S2_S2_Rb")                                                                               \
    F(int, old_source_window, (void *, double, double, double, double, int, int, SOURCE_WINDOWS),  \
      "_ZN15VRTSimpleSource15GetSrcDstWindowEddddiiPdS0_S0_S0_PiS1_S1_S1_S1_S1_S1_S1_Rb")          \
    /* SQLite's and zlib's, which libgdal links. */                                                \
    F(char *, sql_format, (const char *, ...), "sqlite3_mprintf")                                  \
    F(void, sql_free, (void *), "sqlite3_free")                                                    \
    F(int, sql_prepare, (void *, const char *, int, void **, const char **), "sqlite3_prepare_v2") \
    F(int, sql_bind_blob, (void *, int, const void *, int, void (*)(void *)), "sqlite3_bind_blob") \
    F(int, sql_step, (void *), "sqlite3_step")                                                     \
    F(const void *, sql_blob, (void *, int), "sqlite3_column_blob")                                \
    F(int, sql_blob_bytes, (void *, int), "sqlite3_column_bytes")                                  \
    F(int, sql_finalize, (void *), "sqlite3_finalize")                                             \
    F(const char *, sql_error, (void *), "sqlite3_errmsg")                                         \
    F(unsigned long, crc32, (unsigned long, const void *, unsigned), "crc32")                      \
    /* The rest are public, but not in every release. */                                           \
    F(void *, algorithm_registry, (void), "GDALGetGlobalAlgorithmRegistry")                        \
    F(void, release_registry, (void *), "GDALAlgorithmRegistryRelease")                            \
    F(void *, new_algorithm, (void *, const char *), "GDALAlgorithmRegistryInstantiateAlg")        \
    F(bool, parse_arguments, (void *, char **), "GDALAlgorithmParseCommandLineArguments")          \
    F(bool, run_algorithm, (void *, GDALProgressFunc, void *), "GDALAlgorithmRun")                 \
    F(void *, actual_algorithm, (const void *), "GDALAlgorithmGetActualAlgorithm")                 \
    F(void, release_algorithm, (void *), "GDALAlgorithmRelease")                                   \
    F(void *, find_argument, (const void *, const char *), "GDALAlgorithmGetArg")                  \
    F(void, release_argument, (void *), "GDALAlgorithmArgRelease")                                 \
    F(bool, algorithm_flag, (void *), "GDALAlgorithmArgGetAsBoolean")                              \
    F(int, algorithm_integer, (void *), "GDALAlgorithmArgGetAsInteger")                            \
    F(const char *, algorithm_text, (void *), "GDALAlgorithmArgGetAsString")                       \
    F(char **, algorithm_list, (void *), "GDALAlgorithmArgGetAsStringList")                        \
    F(bool, algorithm_was_given, (void *), "GDALAlgorithmArgIsExplicitlySet")                      \
    F(bool, set_argument_flag, (void *, bool), "GDALAlgorithmArgSetAsBoolean")                     \
    F(bool, set_argument_text, (void *, const char *), "GDALAlgorithmArgSetAsString")              \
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
    if (!object)
        return false;
    const char *const *type = (*(const char *const *const *const *)object)[-1];
    const char *name = type ? type[1] : "";
    while (*name == '*' || (*name >= '0' && *name <= '9'))
        name++;
    return strcmp(name, class_name) == 0;
}

/* The part of an object of several base classes that is of this one, or NULL. After its name, the
 * type's description has two counts, and each base's description and offset. */
static inline void *object_base(void *object, const char *class_name)
{
    const struct {
        const void *methods, *name;
        unsigned flags, base_count;
        struct {
            const char *const *type;
            long offset_and_flags;
        } bases[];
    } *type = (*(const void *const *const *)object)[-1];
    for (unsigned i = 0; i < type->base_count; i++)
        if (strstr(type->bases[i].type[1], class_name))
            return (char *)object + (type->bases[i].offset_and_flags >> 8);
    return NULL;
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

/* GDALRasterIOExtraArg, whichever release's header the plugin is built with. */
typedef struct {
    int version;
    GDALRIOResampleAlg algorithm;
    GDALProgressFunc progress;
    void *progress_arg;
    int has_exact_window;
    double x, y, width, height;
    int uses_only_this_scale;    /* from version 2 */
    int operates_in_buffer_type; /* from version 3 */
} ReadExtrasLayout;

static inline bool extra_operates_in_buffer_type(const GDALRasterIOExtraArg *extra)
{
    return extra->nVersion < 3 || ((const ReadExtrasLayout *)extra)->operates_in_buffer_type;
}

/* ---- Tiles ---- */

/* GDALAlgorithmHS, the C API's handle */
typedef struct {
    void *owned, *algorithm;
} AlgorithmHandleLayout;

/* libstdc++'s std::string */
typedef struct {
    const char *text;
    size_t length;
    char short_text[16];
} StringLayout;

/* gdal::TileMatrixSet::TileMatrix */
typedef struct {
    StringLayout name;
    double scale_denominator, pixel_size[2], top_left[2];
    int tile_size[2], tiles[2];
    void *variable_widths[3];
} TileMatrixLayout;

/* gdal::TileMatrixSet */
typedef struct {
    StringLayout names[3], box_crs;
    double box[4];
    StringLayout crs, scale_set;
    const TileMatrixLayout *first, *end;
} TilingSchemeLayout;

/* GPKGTileFormat, as far as it is for bytes */
typedef enum { TILES_PNG_OR_JPEG, TILES_PNG, TILES_PNG8, TILES_JPEG, TILES_WEBP } TableFormat;

/* GDALGPKGMBTilesLikePseudoDataset: one zoom of a GeoPackage or an MBTiles file */
typedef struct TileTableLayout {
    const struct {
        void (*first[5])(void);
        void *(*database)(struct TileTableLayout *);
        void (*is_for_update)(void);
        bool (*can_write)(struct TileTableLayout *);
        OGRErr (*begin)(struct TileTableLayout *);
        OGRErr (*commit)(struct TileTableLayout *);
        void (*file_name)(void);
        int (*stored_row)(struct TileTableLayout *, int);
    } * methods;
    bool is_new, has_changed;
    StringLayout table;
    GDALDataType type;
    int sample_bytes;
    double offset, scale, precision;
    uint16_t null_value;
    int zoom;
    void *cached_pixels;
    struct {
        int row, column, place;
        bool is_dirty[4];
    } cached[4];
    struct {
        int tiles, pixels;
    } shift[2]; /* of the raster's corner in the matrix */
    int matrix_size[2];
    TableFormat format;
    bool png_has_two_bands, png_has_palette;
    int zlevel, quality;
    bool dithers;
    void *palette;
    bool has_sought_palette;
    void *colour_counts;
    StringLayout filter;
    void *scratch_files, *scratch_database;
    StringLayout scratch_name;
    int64_t last_space_check;
    bool compacts_scratch;
    int64_t age;
    int uncommitted; /* tiles; negative after a failure */
    struct TileTableLayout *parent;
} TileTableLayout;

/* ---- The leading fields of transformers ---- */

/* GDALTransformerInfo */
typedef struct {
    char signature[4];
    const char *class_name;
    GDALTransformerFunc transform;
    void (*clean_up)(void *argument);
    void (*other_methods[2])(void);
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

/* GDALGeoLocTransformInfo */
typedef struct {
    TransformerHeader header;
    bool is_reversed;
    double oversampling;
    int back_map_size[2];
    double back_map_geotransform[6];
    unsigned char is_in_memory; /* else in temporary datasets, behind caches without a lock */
    void *const *accessors;     /* they begin with the transformer's address */
} GeolocationLayout;

/* `argument` must belong to one of GDAL's own transformers. */
static inline bool has_class(const void *argument, const char *class_name)
{
    const TransformerHeader *header = argument;
    return memcmp(header->signature, "GTI2", 4) == 0 && strcmp(header->class_name, class_name) == 0;
}
