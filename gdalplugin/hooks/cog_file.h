/* Has GDAL's GeoTIFF driver make a COG without its blocks.
 *
 * That is a dry run of its copy: every read gives it a blank block, which it leaves out. It yields
 * GDAL's own directories, and its own handle.
 */
#pragma once

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/hooks/cog_levels.h"
#include "gdalplugin/io/tiff/cog_image.h"
#include "gdalplugin/vrt/dry_run.h"

/* Starts as zero, but for `call` and `messages`. */
typedef struct {
    DryRun dry_run;
    const CreateCopy *call;
    ErrorLog messages; /* to raise only if the file is kept, since otherwise stock raises them */

    GDALDatasetH dataset;
    CogImage (*images)[IMAGE_KINDS]; /* by level, from the full resolution */
    int level_count;
    bool is_by_band; /* a level holds band after band and then its mask, not place after place */

    bool has_mask;
    bool is_new;              /* nothing had its name before */
    GDALDatasetH destination; /* from when GDAL has made it */
    bool is_possible;
    char *blank;
    int reads;
    const void *filled; /* GDAL's buffer, while it is known to be blank */
} CogFile;

/* False if the plugin cannot fill such a file. There may be a dataset all the same. */
bool cog_file_make(CogFile *file, bool has_mask);

/* Makes way for stock. A file that was there before is emptied and not replaced, because its owner
 * may hold it open, as with a temporary file or rasterio's MemoryFile. */
void cog_file_undo(CogFile *file);

/* Closes and deletes the dataset, if there is one, as GTiffDataset::CreateCopy does on an error. */
void cog_file_fail(CogFile *file);

/* Frees all but the dataset. */
void cog_file_free(CogFile *file);
