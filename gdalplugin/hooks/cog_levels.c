#include "gdalplugin/hooks/cog_levels.h"

#include "gdalplugin/engine/kept.h"
#include "gdalplugin/engine/stand_ins.h"
#include "gdalplugin/ops/overview/build.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/vrt/bands.h"

#define UNLIKE_LEVELS "the driver's overviews are not those that it asked for"

bool steps_add_overviews(PutOffSteps *steps, const OverviewCall *call)
{
    if (steps->overview_count == IMAGE_KINDS)
        return false;
    const OverviewCall copy = {call->multiband,
                               call->band_count,
                               call->level_count,
                               band_list_copy(call->sources, call->band_count),
                               .resampling = strdup(call->resampling),
                               .options = gdal.CSLDuplicate(call->options)};
    steps->overviews[steps->overview_count++] =
        (PutOffOverviews){copy, gdal.GDALGetMaskFlags(level_band(call, 0, 0))};
    return copy.sources && copy.resampling;
}

void steps_free(PutOffSteps *steps)
{
    while (steps->overview_count > 0) {
        const OverviewCall *call = &steps->overviews[--steps->overview_count].call;
        free((void *)call->sources);
        free((char *)call->resampling);
        gdal.CSLDestroy(call->options);
    }
}

/* ---- The bands that GDAL would copy ---- */

static GDALRasterBandH pixel_band(const CogLevels *levels, int number, int level)
{
    return level > 0 && levels->made[OF_PIXELS]
               ? band_of_level(levels->made[OF_PIXELS], number, level - 1)
               : band_of_level(levels->call->source, number, level);
}

static GDALRasterBandH mask_band(const CogLevels *levels, int level)
{
    if (level > 0 && levels->made[OF_MASK])
        return band_of_level(levels->made[OF_MASK], 1, level - 1);
    GDALRasterBandH first = pixel_band(levels, 1, level);
    return first ? gdal.GDALGetMaskBand(first) : NULL;
}

/* A level's bands, and then its mask or NULL. */
static GDALRasterBandH *level_bands(const CogLevels *levels, Graph *graph, int level)
{
    const int count = gdal.GDALGetRasterCount(levels->call->source);
    GDALRasterBandH *bands = graph_alloc(graph, (size_t)count + 1, sizeof *bands);
    for (int i = 0; bands && i < count + levels->has_mask; i++)
        if (!(bands[i] = i < count ? pixel_band(levels, i + 1, level) : mask_band(levels, level)) ||
            !window_equal(band_extent(bands[i]), band_extent(bands[0])))
            return graph_refuse(graph, "the overviews of the bands and the mask differ");
    return bands;
}

bool copy_has_planes(const CreateCopy *call)
{
    return EQUAL(gdal.CSLFetchNameValueDef(call->options, "INTERLEAVE", "PIXEL"), "BAND");
}

Window copy_tile_size(const CreateCopy *call)
{
    enum { DEFAULT_SIDE = 256, LEAST_SIDE = 16, MOST_SIDE = 1 << 14 };
    const double width = list_number(call->options, "BLOCKXSIZE", DEFAULT_SIDE);
    const double height = list_number(call->options, "BLOCKYSIZE", DEFAULT_SIDE);
    const bool is_usual =
        width >= LEAST_SIDE && width <= MOST_SIDE && height >= LEAST_SIDE && height <= MOST_SIDE;
    return is_usual ? (Window){0, 0, (int)width, (int)height} : (Window){0};
}

/* As GTiffDataset::CopyImageryAndMask reads a level. */
static Node *copied_node(const CogLevels *levels, Graph *graph, int level, int kind, Window tile)
{
    const int count = gdal.GDALGetRasterCount(levels->call->source);
    const GDALRasterBandH *bands = level_bands(levels, graph, level);
    if (!bands)
        return NULL;
    const Tiling blocks = tiling_make(band_extent(bands[0]), tile.width, tile.height);
    BandReads reads = {{bands, count + 1, NULL, ASK_DATASET_FOR_PIXELS},
                       band_type(pixel_band(levels, 1, 0)),
                       .area = blocks.area};
    const GraphTotals before = graph->totals;
    if (kind == OF_PIXELS && bands_are_read_with_mask(bands[0], bands[count]) &&
        !shared_node_of_bands(graph, &reads))
        graph_undo(graph, &before);
    reads.set.count = count;
    if (copy_has_planes(levels->call))
        reads.set.asking = list_flag(levels->call->options, "@TILE_INTERLEAVE", false)
                               ? ASK_DATASET_FOR_PLANES
                               : ASK_BANDS;
    reads.windows = &blocks;
    if (kind == OF_MASK) {
        reads.set = (BandSet){&bands[count], 1, level && levels->made[OF_MASK] ? NULL : bands[0],
                              ASK_BANDS};
        reads.type = PIXEL_U8;
    }
    return node_of_bands(graph, &reads);
}

ImageSource cog_image_source(const CogLevels *levels, Graph *graph, int level, int kind,
                             Window tile)
{
    if (level < levels->early_count && levels->early[level][kind].node)
        return levels->early[level][kind];
    if (levels->plans[kind].call)
        return (ImageSource){.node = graph_refuse(graph, UNLIKE_LEVELS)};
    return (ImageSource){.node = copied_node(levels, graph, level, kind, tile)};
}

/* ---- Overviews that were put off ---- */

static const PutOffOverviews *put_off_of(const CogLevels *levels, int kind)
{
    const PutOffSteps *steps = levels->steps;
    GDALRasterBandH first = kind == OF_MASK ? mask_band(levels, 0) : pixel_band(levels, 1, 0);
    for (int i = 0; i < steps->overview_count; i++)
        if (steps->overviews[i].call.sources[0] == first)
            return &steps->overviews[i];
    return NULL;
}

/* As GTIFFBuildOverviewsEx opens them, which gives the pixels' levels those of the mask. */
static bool open_made(CogLevels *levels)
{
    static const char *const keys[] = {"@OVERVIEW_DATASET", "@MASK_OVERVIEW_DATASET"};
    const PutOffOverviews *of_pixels = put_off_of(levels, OF_PIXELS);
    char **options = levels->call->options;
    char **with_mask = of_pixels && of_pixels->level_mask_flags == GMF_PER_DATASET
                           ? gdal.CSLSetNameValue(NULL, keys[OF_MASK],
                                                  gdal.CSLFetchNameValue(options, keys[OF_MASK]))
                           : NULL;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    bool opened = true;
    for (int kind = 0; opened && kind < IMAGE_KINDS; kind++) {
        const char *name = gdal.CSLFetchNameValueDef(options, keys[kind], "");
        opened = !name[0] || (levels->made[kind] = gdal.GDALOpenEx(
                                  name, GDAL_OF_RASTER | GDAL_OF_INTERNAL, NULL,
                                  kind == OF_PIXELS ? (const char *const *)with_mask : NULL, NULL));
    }
    error_trap_end(&trap);
    gdal.CSLDestroy(with_mask);
    return opened;
}

static bool plan_again(CogLevels *levels, Graph *graph, int kind, const PutOffOverviews *put_off)
{
    OverviewCall *call = &levels->calls[kind];
    GDALDatasetH made = levels->made[kind];
    *call = put_off->call;
    GDALRasterBandH **by_band =
        (GDALRasterBandH **)graph_alloc(graph, (size_t)call->band_count, sizeof *by_band);
    if (!by_band || !made || gdal.GDALGetRasterCount(made) != call->band_count ||
        gdal.GDALGetOverviewCount(band_of_level(made, 1, 0)) + 1 != call->level_count ||
        gdal.GDALGetMaskFlags(band_of_level(made, 1, 0)) != put_off->level_mask_flags)
        return graph_refuse(graph, UNLIKE_LEVELS);
    for (int band = 0; band < call->band_count; band++) {
        if (!(by_band[band] = graph_alloc(graph, (size_t)call->level_count, sizeof **by_band)))
            return false;
        /* A file has one nodata value, but the driver's own handle of it had one for each band. */
        for (int level = 0; level < call->level_count; level++)
            if (!(by_band[band][level] = band_of_level(made, band + 1, level)) ||
                !bands_share_nodata(call->sources[band], by_band[band][level]))
                return graph_refuse(graph, UNLIKE_LEVELS);
    }
    call->levels = by_band;
    const char *why = levels_plan(&levels->plans[kind], call);
    return why ? graph_refuse(graph, why) != NULL
               : levels_admit_unwritten(graph, &levels->plans[kind]);
}

/* The next level's description finds this one's node in place of the empty file's bands. */
static bool stand_in_for_level(const CogLevels *levels, Graph *graph, int level, int kind,
                               Node *node)
{
    const int count = gdal.GDALGetRasterCount(levels->call->source);
    const GDALRasterBandH *bands = level_bands(levels, graph, level);
    if (!bands || kind == OF_PIXELS)
        return bands && stand_in_for(graph, bands, node, true);
    GDALRasterBandH of_pixels = gdal.GDALGetMaskBand(bands[0]);
    const bool is_same =
        levels->plans[OF_PIXELS].call && gdal.GDALGetMaskFlags(bands[0]) == GMF_PER_DATASET;
    return stand_in_for(graph, &bands[count], node, true) &&
           (!is_same || stand_in_for(graph, &of_pixels, node, true));
}

/* `room` is the back-end memory that levels may still take. */
static bool keep_level(const CogLevels *levels, Graph *graph, int level, int kind, size_t *room)
{
    ImageSource *image = &levels->early[level][kind];
    const size_t bytes = window_pixels(image->node->area) * (size_t)node_pixel_bytes(image->node);
    const bool fits = bytes <= *room;
    *room -= fits ? bytes : 0;
    image->kept = kept_node(graph, image->node, fits ? NULL : levels->spool);
    return stand_in_for_level(levels, graph, level, kind,
                              fits ? image->kept : cached_node(graph, image->kept));
}

static bool describe_put_off(CogLevels *levels, Graph *graph)
{
    /* Levels may also take the job's unplanned fifth. */
    size_t room = graph->job->kept_bytes / 3 * 7;
    for (int level = 1; level < levels->early_count; level++) {
        for (int kind = 0; kind < IMAGE_KINDS; kind++) {
            const Levels *plan = &levels->plans[kind];
            if (level > plan->step_count)
                continue;
            const bool reads_base = plan->steps[level - 1].from == BASE;
            levels->early[level][kind] =
                (ImageSource){level_node(graph, plan, level - 1,
                                         reads_base ? shared_node_of_bands : node_of_bands),
                              .reads_level_0 = reads_base};
            if (!levels->early[level][kind].node)
                return false;
        }
        for (int kind = 0; kind < IMAGE_KINDS; kind++)
            if (level < levels->plans[kind].step_count &&
                !keep_level(levels, graph, level, kind, &room))
                return false;
    }
    return true;
}

static void close_spool(void *spool)
{
    spool_close(spool);
}

bool cog_levels_describe(CogLevels *levels, Graph *graph)
{
    const PutOffSteps *steps = levels->steps;
    levels->has_mask = gdal.GDALGetMaskFlags(pixel_band(levels, 1, 0)) == GMF_PER_DATASET;
    if (!open_made(levels))
        return graph_refuse(graph, "the driver's overviews do not open");
    if (steps->warp && !mosaic_stand_in(steps->warp, graph))
        return false;
    int planned = 0;
    levels->early_count = 1;
    for (int kind = 0; kind <= levels->has_mask; kind++) {
        const PutOffOverviews *put_off = put_off_of(levels, kind);
        if (put_off && !plan_again(levels, graph, kind, put_off))
            return false;
        planned += put_off != NULL;
        levels->early_count = max_int(levels->early_count, 1 + levels->plans[kind].step_count);
    }
    if (planned < steps->overview_count)
        return graph_refuse(graph, UNLIKE_LEVELS);
    if ((planned || levels->has_mask || copy_has_planes(levels->call)) &&
        !(levels->spool =
              graph_own(graph, spool_open(levels->call->name, graph->job->options.memory / 4 * 3),
                        close_spool)))
        return false;
    levels->early = graph_alloc(graph, (size_t)levels->early_count, sizeof *levels->early);
    if (!levels->early || !describe_put_off(levels, graph))
        return false;
    for (int kind = 0; kind <= levels->has_mask; kind++) {
        levels->early[0][kind] =
            (ImageSource){copied_node(levels, graph, 0, kind, copy_tile_size(levels->call)),
                          .reads_level_0 = true};
        if (!levels->early[0][kind].node)
            return false;
    }
    return !planned || !graph->totals.keeps_order ||
           graph_refuse(graph, "the source must be read in stock's order");
}

void cog_levels_close(CogLevels *levels)
{
    for (int kind = 0; kind < IMAGE_KINDS; kind++) {
        levels_free(&levels->plans[kind]);
        if (levels->made[kind])
            gdal.GDALClose(levels->made[kind]);
    }
}
