/* One zoom of `gdal raster tile`: the files ZOOM/COLUMN/ROW.EXTENSION under a folder. */
#pragma once

#include "gdalplugin/io/host_buffer.h"
#include "gdalplugin/io/tiles/tile_set.h"

/* What all zooms share. */
typedef struct {
    const char *path, *extension;
    TileFormat format; /* with all bands */
    bool counts_from_bottom;
    bool has_alpha, keeps_opaque_alpha, skips_blank;
} FolderRules;

/* Its pixels are counted from the corner of the first of `tiles`. */
typedef struct {
    TileSet set;
    const FolderRules *rules;
    int zoom, matrix_height;
    Window tiles;         /* columns and rows of the zoom's matrix */
    Window may_be_opaque; /* pixels; GDAL leaves the alpha band in any other tile */
    bool is_lower;        /* than the highest zoom */
    bool clears_blank;    /* a tile without any alpha has no colours either */
} ZoomFolder;

/* Completes the set of a folder whose other fields are filled in. */
void zoom_folder_open(ZoomFolder *folder, int tile_width, int tile_height);

bool zoom_folder_exists(const ZoomFolder *folder);
bool zoom_folder_has_tile(const ZoomFolder *folder, Window tile);

/* Decodes the files as GDAL does for the next zoom. */
bool zoom_folder_read(const ZoomFolder *folder, Lane *lane, const HostBuffer *buffer);
