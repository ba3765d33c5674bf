/* A warp operation's options, in the terms that the kernels use. */
#pragma once

#include "cuda/warp/args.h"
#include "gdalplugin/ops/coordinates/transformer.h"
#include "gdalplugin/ops/warp/operation.h"

/* Which masks GDAL keeps when several bands have source nodata. */
typedef enum { NODATA_PARTIAL, NODATA_UNIFIED, NODATA_PER_BAND } NodataPolicy;

typedef struct {
    GDALRasterBandH band; /* NULL if there is none */
    double max;
    bool fits_working_type;
} WarpAlpha;

typedef struct {
    void *operation;
    const GDALWarpOptions *options;
    Transformer transformer;

    /* What is the same for every launch. The pointers are not set. */
    WarpArgs args;
    PixelType type;
    BandNodata *nodata;
    void *initial; /* a sample of each band, or NULL if the destination keeps its pixels */

    bool general_case;
    bool has_source_nodata;
    NodataPolicy nodata_policy;
    bool has_mask_band;
    WarpAlpha source_alpha, destination_alpha;
    bool alpha_starts_clear;
    double precision, redo_distance;
} WarpSetup;

/* Returns NULL, or why the plugin cannot give stock's pixels. Close it in either case. */
const char *warp_setup_open(WarpSetup *setup, void *operation);
void warp_setup_close(WarpSetup *setup);

/* For a destination that is known to hold zeros, alpha included, unless INIT_DEST says otherwise.
 * False if out of memory. */
bool warp_setup_start_from_zeros(WarpSetup *setup);

#define PIXEL_TOO_LARGE "one output pixel needs more memory than GDAL_CUDA_MEMORY allows"

/* Checks that cost a few milliseconds, once in a process, so they wait until a job is taken.
 * Returns NULL, or why stock must do it. */
const char *warp_failed_self_test(WarpSetup *setup);

static inline bool is_area_method(WarpMethod method)
{
    return method > WARP_LANCZOS && method != WARP_SUM;
}

/* How far a method's filter reaches when it does not shrink. */
static inline int filter_radius(WarpMethod method)
{
    return method == WARP_LANCZOS                          ? 3
           : method == WARP_CUBIC || method == WARP_SPLINE ? 2
                                                           : method == WARP_BILINEAR;
}

static inline bool warp_filters(const WarpSetup *setup)
{
    return setup->args.method >= WARP_BILINEAR && setup->args.method <= WARP_LANCZOS;
}

/* Whether GDAL has a loop without masks for this type and method. */
bool has_unmasked_loop(const WarpSetup *setup);

/* Whether bilinear or cubic ignores these scales. */
bool uses_four_samples(WarpMethod method, double scale_x, double scale_y);

uint64_t chunk_pixels(const Chunk *chunks, int count);
