#include "gdalplugin/gdal/vrt_layout.h"

#include <malloc.h>
#include <pthread.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/gdal/release.h"

/* A count that no other member of a band is likely to equal. */
enum { SAMPLE_SOURCES = 13 };

/* Some of VRTComplexSource's PROCESSING_FLAG_ values. */
enum { PROCESSES_NODATA = 1, PROCESSES_LINEARLY = 4, PROCESSES_POWER = 8, PROCESSES_COLOURS = 16 };

/* Source number n has the value 101.25 + n. */
#define FIRST_VALUE 101.25
#define WINDOWS                                                                                    \
    "<SourceFilename>none</SourceFilename>"                                                        \
    "<SrcRect xOff='101.25' yOff='102.25' xSize='103.25' ySize='104.25'/>"                         \
    "<DstRect xOff='105.25' yOff='106.25' xSize='107.25' ySize='108.25'/>"
#define POWER_SOURCE                                                                               \
    "<ComplexSource>" WINDOWS "<NODATA>109.25</NODATA><Exponent>110.25</Exponent>"                 \
    "<SrcMin>111.25</SrcMin><SrcMax>112.25</SrcMax><DstMin>113.25</DstMin><DstMax>114.25</DstMax>" \
    "</ComplexSource>"
#define LINEAR_SOURCE                                                                              \
    "<ComplexSource>" WINDOWS "<ScaleOffset>115.25</ScaleOffset><ScaleRatio>116.25</ScaleRatio>"   \
    "</ComplexSource>"

/* In bytes from the object's start; 0 if not found. */
static size_t list_place, count_place, flags_place, number_places[SOURCE_NUMBER_COUNT];
static bool is_known;

static const void *at(const void *object, size_t place)
{
    return (const char *)object + place;
}

static int count_at(GDALRasterBandH band, size_t list, size_t count)
{
    const uintptr_t *words = at(band, list);
    if (!gdal_has(VRT_SOURCES_IN_VECTOR))
        return words[0] ? *(const int *)at(band, count) : 0;
    const uintptr_t bytes = words[1] - words[0];
    return bytes % sizeof(void *) == 0 && bytes < INT32_MAX ? (int)(bytes / sizeof(void *)) : -1;
}

void *const *band_sources(GDALRasterBandH band, int *count)
{
    *count = count_at(band, list_place, count_place);
    return *(void *const *const *)at(band, list_place);
}

double source_number(const void *source, SourceNumber number)
{
    return *(const double *)at(source, number_places[number]);
}

bool source_expands_colours(const void *source)
{
    return flags_place && *(const int *)at(source, flags_place) & PROCESSES_COLOURS;
}

/* Just before the nodata value, with or without padding. */
static void find_flags(void *const *sources)
{
    for (size_t back = sizeof(int); back <= sizeof(double); back += sizeof(int)) {
        const size_t place = number_places[SOURCE_NODATA] - back;
        if (*(const int *)at(sources[0], place) == (PROCESSES_NODATA | PROCESSES_POWER) &&
            *(const int *)at(sources[1], place) == PROCESSES_LINEARLY)
            flags_place = place;
    }
}

/* A std::vector, or an int and the pointer after it. Padding holds stale bytes that can look like
 * either, so the list is the one that has grown since `before`. */
static bool find_grown_list(GDALRasterBandH before, GDALRasterBandH band, size_t size)
{
    const size_t words = gdal_has(VRT_SOURCES_IN_VECTOR) ? 2 : 1;
    for (size_t list = 2 * sizeof(void *); list + words * sizeof(void *) <= size;
         list += sizeof(void *)) {
        for (size_t count = list - 2 * sizeof(int); count < list; count += sizeof(int)) {
            if (count_at(before, list, count) == SAMPLE_SOURCES &&
                count_at(band, list, count) == SAMPLE_SOURCES + 1) {
                list_place = list;
                count_place = count;
                return true;
            }
        }
    }
    return false;
}

/* Adds a source to the band. Objects come from malloc(). */
static bool find_list(GDALRasterBandH band)
{
    const size_t size = malloc_usable_size(band);
    void *before = malloc(size);
    if (!before)
        return false;
    memcpy(before, band, size);
    const bool found =
        gdal.GDALSetMetadataItem(band, "source_0", LINEAR_SOURCE, "new_vrt_sources") == CE_None &&
        find_grown_list(before, band, size);
    free(before);
    return found;
}

static bool find_number(void *source, SourceNumber number)
{
    const size_t size = malloc_usable_size(source);
    for (size_t place = sizeof(void *); place + sizeof(double) <= size; place += sizeof(double)) {
        if (*(const double *)at(source, place) == FIRST_VALUE + number) {
            number_places[number] = place;
            return true;
        }
    }
    return false;
}

static bool find_places(GDALRasterBandH band)
{
    if (!object_is(band, "VRTSourcedRasterBand") || !find_list(band))
        return false;
    int count = 0;
    void *const *sources = band_sources(band, &count);
    bool found = object_is(sources[0], "VRTComplexSource");
    for (SourceNumber number = 0; found && number < SOURCE_NUMBER_COUNT; number++)
        found = find_number(sources[number >= SOURCE_OFFSET], number);
    if (found)
        find_flags(sources);
    return found;
}

static void look_at_sample(void)
{
    char text[SAMPLE_SOURCES * sizeof POWER_SOURCE + 200];
    char *end = stpcpy(text, "<VRTDataset rasterXSize='1' rasterYSize='1'><VRTRasterBand>");
    for (int i = 0; i < SAMPLE_SOURCES; i++)
        end = stpcpy(end, i ? LINEAR_SOURCE : POWER_SOURCE);
    stpcpy(end, "</VRTRasterBand></VRTDataset>");
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    GDALDatasetH sample =
        gdal.GDALOpenEx(text, GDAL_OF_RASTER | GDAL_OF_INTERNAL, NULL, NULL, NULL);
    is_known = sample && find_places(gdal.GDALGetRasterBand(sample, 1));
    if (sample)
        gdal.GDALClose(sample);
    error_trap_end(&trap);
}

bool vrt_layout_is_known(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, look_at_sample);
    return is_known;
}
