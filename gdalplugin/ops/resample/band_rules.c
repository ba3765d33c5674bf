#include "gdalplugin/ops/resample/band_rules.h"

#include <float.h>
#include <stdlib.h>

#include "gdalplugin/gdal/conversions.h"
#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/memory.h"

typedef struct {
    bool present;
    double value; /* 0 if absent */
} Nodata;

PixelType work_type(ResampleMethod method, PixelType source)
{
    const bool doubles = gdal_has(RESAMPLING_HAS_DOUBLES);
    const bool every_type = gdal_has(RESAMPLING_HAS_EVERY_TYPE);
    if (method == RESAMPLE_GAUSS)
        return doubles ? PIXEL_F64 : PIXEL_F32;
    if (every_type && (method == RESAMPLE_NEAREST || method == RESAMPLE_MODE))
        return source;
    if (source == PIXEL_U8 || source == PIXEL_U16)
        return doubles || method != RESAMPLE_MODE ? source : PIXEL_F32;
    if (source == PIXEL_I8 || source == PIXEL_I16 || source == PIXEL_F32)
        return PIXEL_F32;
    return every_type || (doubles && source == PIXEL_F64) ? PIXEL_F64 : PIXEL_F32;
}

/* Asking such a band for its nodata value as a double raises a warning. */
static bool has_inexact_nodata(GDALRasterBandH band)
{
    const PixelType type = band_type(band);
    int present = 0;
    double value = 0;
    if (type == PIXEL_I64)
        value = (double)gdal.GDALGetRasterNoDataValueAsInt64(band, &present);
    if (type == PIXEL_U64)
        value = (double)gdal.GDALGetRasterNoDataValueAsUInt64(band, &present);
    return present && fabs(value) >= 0x1p53;
}

const char *why_nan_differs(PixelType result)
{
    const bool is_even = pixel_is_float(result) || result == PIXEL_U8 || result == PIXEL_U16 ||
                         gdal_has(CONVERSIONS_REVISED);
    return is_even ? NULL : "this release turns NaN into integers by their place in memory";
}

const char *band_rules_unsupported(const BandFacts *facts)
{
    const PixelType source = facts->source;
    const PixelType result = facts->result;
    if (source < PIXEL_U8 || source > PIXEL_CF16 || result < PIXEL_U8 || result > PIXEL_CF16)
        return "an unknown data type";
    if (pixel_is_complex(source) || pixel_is_complex(result))
        return "complex values";
    if (facts->nodata_from && has_inexact_nodata(facts->nodata_from))
        return "a 64-bit nodata value beyond the integers of a double";
    if (pixel_is_float(source) && band_rules_uses_palette(facts))
        return "a band of floats has a palette, in which NaN has no place";

    const PixelType work = work_type(facts->method, source);
    if ((pixel_is_wide_integer(work) || work == PIXEL_F16) && result != work && result != PIXEL_F64)
        return "64-bit integers or Float16 are picked and converted to another type";
    if (is_convolution(facts->method) && work == PIXEL_F64 && result != PIXEL_F64 &&
        !gdal_has(RESAMPLING_HAS_EVERY_TYPE))
        return "this release garbles Float64 that it convolves into another type";
    const bool averages = !is_convolution(facts->method) && work != result;
    if (result == PIXEL_F16 && rounds_unevenly(work, result) && averages)
        return UNEVEN_CONVERSION;
    return pixel_is_float(source) ? why_nan_differs(result) : NULL;
}

static Nodata nodata_of(const BandFacts *facts)
{
    int present = 0;
    const double value =
        facts->nodata_from ? gdal.GDALGetRasterNoDataValue(facts->nodata_from, &present) : 0;
    if (!present)
        return (Nodata){false, 0};
    return (Nodata){true, gdal_has(RESAMPLING_HAS_DOUBLES) ? value : (float)value};
}

static double replacement_in_floats(PixelType type, float nodata)
{
    if (pixel_is_float(type))
        return nodata == 0 ? FLT_MIN : (float)(nodata + 1e-7 * nodata);
    if (pixel_is_wide_integer(type))
        return 0;
    if (pixel_size(type) < 4)
        return nodata == pixel_highest(type) ? nodata - 1 : nodata + 1;
    if (nodata + 1 != nodata)
        return nodata + 1;
    return nextafterf(nodata, nodata >= (float)pixel_highest(type) ? 0 : FLT_MAX);
}

/* What a valid result becomes if it equals nodata. */
static double replacement(PixelType type, double nodata)
{
    if (!gdal_has(RESAMPLING_HAS_DOUBLES))
        return replacement_in_floats(type, (float)nodata);
    if (internals.nodata_replacement)
        return internals.nodata_replacement((GDALDataType)type, nodata);
    if (!pixel_range_holds(type, nodata))
        return 0;
    const double towards = nodata == pixel_highest(type) ? 0 : pixel_highest(type);
    if (pixel_is_float(type))
        return type == PIXEL_F32 ? nextafterf((float)nodata, (float)towards)
                                 : nextafter(nodata, towards);
    return towards == 0 ? nodata - 1 : nodata + 1;
}

/* A C cast to a work type, with what x86 makes of integers out of range. */
static double cast(double value, PixelType type)
{
    if (pixel_is_float(type))
        return type == PIXEL_F32 ? (float)value : value;
    const int whole = pixel_range_holds(PIXEL_I32, value) ? (int)value : 0;
    return type == PIXEL_U8 ? (uint8_t)whole : (uint16_t)whole;
}

/* The bytes of a `result` that GDAL makes from `value`, held as a `held` and read as a `read`. */
static uint64_t reinterpreted(double value, PixelType held, PixelType read, PixelType result)
{
    uint64_t from = 0;
    uint64_t to = 0;
    store_sample(held, &from, 0, value);
    gdal.GDALCopyWords64(&from, (GDALDataType)read, 0, &to, (GDALDataType)result, 0, 1);
    return to;
}

static uint64_t encoded(double value, PixelType held, PixelType result)
{
    return reinterpreted(value, held, held, result);
}

static double nbits_ceiling(const BandFacts *facts)
{
    const PixelType type = facts->result;
    const int bits = band_nbits(facts->nbits_from);
    const bool applies = facts->method != RESAMPLE_BILINEAR && bits > 0 && bits < 32 &&
                         bits != 8 * pixel_size(type) &&
                         (type == PIXEL_U8 || type == PIXEL_U16 || type == PIXEL_U32);
    return applies ? (float)((1U << bits) - 1) : INFINITY;
}

static void add_convolution(BandRules *rules, const BandFacts *facts, Nodata nodata)
{
    const PixelType result = facts->result;
    const PixelType held = rules->work == PIXEL_F64 ? PIXEL_F64 : PIXEL_F32;
    const PixelType limits = pixel_is_float(result) ? held : result;
    const double ceiling = nbits_ceiling(facts);
    rules->guards_overflow &= facts->method != RESAMPLE_BILINEAR;
    rules->ceiling = ceiling;
    rules->invalid = encoded(nodata.value > ceiling ? ceiling : nodata.value, held, result);
    if (!nodata.present)
        return;
    const double instead = replacement(result, nodata.value);
    const bool truncates = !pixel_is_float(result) && !gdal_has(CONVOLUTION_KEEPS_NODATA_FRACTION);
    rules->clamps = true;
    rules->lowest = cast(pixel_lowest(limits), held);
    rules->highest = cast(pixel_highest(limits), held);
    if (pixel_is_wide_integer(result) && gdal_has(RESAMPLING_GUARDS_OVERFLOW))
        rules->highest = cast(nextafter(pixel_highest(result), 0), held);
    rules->reserved = truncates ? trunc(nodata.value) : nodata.value;
    rules->replacement = encoded(instead > ceiling ? ceiling : instead, held, result);
}

static GDALColorEntry palette_entry(GDALColorTableH palette, int index)
{
    GDALColorEntry entry = {0};
    gdal.GDALGetColorEntryAsRGB(palette, index, &entry);
    return entry;
}

/* The first transparent index, or 0. */
static int transparent_index(GDALColorTableH palette)
{
    for (int i = 0; i < gdal.GDALGetColorEntryCount(palette); i++)
        if (palette_entry(palette, i).c4 == 0)
            return i;
    return 0;
}

/* Average, rms and gauss. */
static void add_mean(BandRules *rules, const BandFacts *facts, Nodata nodata)
{
    const PixelType work = rules->work;
    const PixelType result = facts->result;
    const double invalid =
        nodata.present || !facts->palette ? nodata.value : transparent_index(facts->palette);
    rules->invalid = encoded(cast(invalid, work), work, result);
    if (nodata.present) {
        rules->reserved = cast(nodata.value, work);
        rules->replacement = encoded(cast(replacement(result, nodata.value), work), work, result);
    }
}

/* The mode counts signed integers as unsigned ones, so a negative nodata value is out of range. */
static PixelType counted_as(PixelType work)
{
    switch (work) {
    case PIXEL_I16: return PIXEL_U16;
    case PIXEL_I32: return PIXEL_U32;
    case PIXEL_I64: return PIXEL_U64;
    default: return work;
    }
}

static void add_mode(BandRules *rules, const BandFacts *facts, Nodata nodata)
{
    const PixelType counted = counted_as(rules->work);
    double value = nodata.value;
    if (gdal_has(RESAMPLING_HAS_DOUBLES)) {
        const bool fits =
            pixel_range_holds(counted, value) || (pixel_is_float(counted) && isinf(value));
        value = !fits ? 0 : pixel_is_float(counted) ? value : trunc(value);
    }
    rules->invalid = reinterpreted(value, counted, rules->work, facts->result);
    rules->reserved = nodata.present ? value : NAN;
    rules->mode_ignores_mask =
        facts->source == PIXEL_U8 &&
        (!facts->palette || gdal.GDALGetColorEntryCount(facts->palette) <= 256);
}

BandRules band_rules_make(const BandFacts *facts)
{
    const ResampleMethod method = facts->method;
    const PixelType work = work_type(method, facts->source);
    const Nodata nodata = nodata_of(facts);
    BandRules rules = {
        .method = method,
        .work = work,
        .guards_overflow = pixel_is_float(work) && gdal_has(RESAMPLING_GUARDS_OVERFLOW),
        .drops_nan = gdal_has(CONVOLUTION_DROPS_MASKED_NAN),
        .nans_are_equal = gdal_has(RESAMPLING_HAS_EVERY_TYPE),
        .rms_overflows = !gdal_has(RMS_ROUNDS_IN_64_BITS),
        .uneven_rounding = rounds_unevenly(work, facts->result),
        .rounds_to_float_max = gdal_has(DOUBLES_ROUND_TO_LARGEST_FLOAT),
        .needs_whole_cell = facts->propagates_nodata,
        .reserved = NAN,
        .blank = encoded(nodata.value, PIXEL_F64, facts->result),
    };
    if (is_convolution(method))
        add_convolution(&rules, facts, nodata);
    else if (method == RESAMPLE_MODE)
        add_mode(&rules, facts, nodata);
    else if (method != RESAMPLE_NEAREST)
        add_mean(&rules, facts, nodata);
    return rules;
}

bool band_rules_uses_palette(const BandFacts *facts)
{
    const ResampleMethod method = facts->method;
    return facts->palette &&
           (method == RESAMPLE_AVERAGE || method == RESAMPLE_RMS || method == RESAMPLE_GAUSS);
}

PaletteEntry *band_rules_palette(const BandFacts *facts, int *size)
{
    *size = gdal.GDALGetColorEntryCount(facts->palette);
    PaletteEntry *entries = array_zeroed((size_t)*size, sizeof *entries);
    if (!entries)
        return NULL;
    for (int i = 0; i < *size; i++) {
        const GDALColorEntry entry = palette_entry(facts->palette, i);
        entries[i] = (PaletteEntry){entry.c1, entry.c2, entry.c3, entry.c4 != 0};
    }
    const Nodata nodata = nodata_of(facts);
    const double index = cast(nodata.value, work_type(facts->method, facts->source));
    if (nodata.present && nodata.value >= 0 && index < *size)
        entries[(int)index].opaque = false;
    return entries;
}
