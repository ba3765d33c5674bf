/* GDALCreateCopy and GDALDatasetCopyWholeRaster, shared among the features that want them.
 *
 * A symbol has only one hook, so features add their functions here when they register.
 * Adding one again does nothing.
 */
#pragma once

#include "gdalplugin/io/host_buffer.h"

typedef struct {
    GDALDriverH driver;
    const char *name;
    GDALDatasetH source;
    int strict;
    char **options;
    GDALProgressFunc progress;
    void *progress_arg;
    int next_wrapper; /* for create_copy_proceed() */
} CreateCopy;

/* Surrounds every GDALCreateCopy. It calls create_copy_proceed(), on `call` or on a changed copy
 * of it, unless it makes the file itself. */
typedef GDALDatasetH (*CreateCopyWrapper)(const CreateCopy *call);

void copy_add_wrapper(CreateCopyWrapper wrapper);

/* Runs the remaining wrappers, then GDAL's function. */
GDALDatasetH create_copy_proceed(const CreateCopy *call);

/* The two datasets have one size and one band count, which is not zero. */
typedef struct {
    GDALDatasetH source, destination;
    char **options;
    GDALProgressFunc progress; /* may be NULL */
    void *progress_arg;
} WholeCopy;

/* Is offered every whole-raster copy that no earlier taker took, so it must refuse cheaply.
 * Returns true, with *result set, if it saw the copy through. */
typedef bool (*WholeCopyTaker)(const WholeCopy *copy, CPLErr *result);

void copy_add_taker(WholeCopyTaker taker);

/* GDAL's own copy, as for a taker whose run was abandoned. */
CPLErr whole_copy_by_stock(const WholeCopy *copy);

/* Raises the error of a cancelled copy. Returns CE_Failure. */
CPLErr whole_copy_interrupted(void);

/* How stock reads the source: tile by tile, as the type of the destination's first band. */
typedef struct {
    Tiling tiling;
    bool interleaved; /* all bands in each read; otherwise all tiles of one band, then the next */
} Swaths;

/* Asks GDAL, which reads and writes nothing for it. False if the copy is best left to stock. */
bool whole_copy_swaths(const WholeCopy *copy, Swaths *swaths);

/* Answers this thread's reads of datasets in GDAL's place, while GDAL makes a dry run of a copy. */
typedef struct DryRun {
    /* False, with nothing done, leaves the read to GDAL. */
    bool (*answer)(struct DryRun *run, GDALDatasetH dataset, const HostBuffer *buffer,
                   CPLErr *result);
} DryRun;

/* NULL ends it. Returns the one before. */
DryRun *dry_run_set(DryRun *run);
DryRun *dry_run_current(void);
