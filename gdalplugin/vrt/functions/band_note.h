/* What the plugin remembers of a VRT band that computes its pixels.
 *
 * The note keeps the XML that GDAL parsed, because GDAL's own description of a band rounds kernel
 * coefficients and scale factors. A note belongs to its band's thread, as the band does.
 */
#pragma once

#include "gdalplugin/ops/pixelfunc/functions/call.h"

typedef enum {
    BAND_OTHER,
    BAND_OWN,        /* derived, with one of our functions */
    BAND_EXPRESSION, /* derived, with GDAL's `expression` */
    BAND_KERNEL,     /* one KernelFilteredSource */
    BAND_SELECTION,  /* one SimpleSource, of a VRT that the plugin has opened as a source */
} BandKind;

typedef struct {
    BandKind kind;
    const OwnFunction *function;
    CPLXMLNode *xml; /* the VRTRasterBand element, with absolute file names */
    char *folder;    /* the VRT's, absolute */
    uint64_t files;  /* the sources' identities when GDAL parsed the band */
    uint64_t serial; /* changes when the band is edited or flushed */

    void *cache; /* the user's, until the serial changes */
    void (*free_cache)(void *cache);

    /* What the blocks in GDAL's cache were computed with. */
    uint64_t blocks_serial;
    double blocks_nodata;
} BandNote;

/* NULL for a band of no interest. This is quick. */
BandNote *band_note(GDALRasterBandH band);

/* Whether a source's name now leads to another file than the one that stock may have open. */
bool band_note_files_changed(const BandNote *note);

/* For the hooks. */
void band_note_parsed(GDALRasterBandH band, const CPLXMLNode *xml, const char *folder);
void band_note_edited(GDALRasterBandH band);
void band_note_flushed(GDALRasterBandH band);
void band_note_deleted(GDALRasterBandH band);

/* The band's next source element after `previous`; the first after NULL. */
const CPLXMLNode *next_source(const CPLXMLNode *band, const CPLXMLNode *previous);
int count_sources(const CPLXMLNode *band);
