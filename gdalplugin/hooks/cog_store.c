#include "gdalplugin/hooks/cog_store.h"

#include "gdalplugin/io/mapped_tail.h"
#include "gdalplugin/pipeline/pipeline.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

#define UNIT_BYTES (4 * MIB)

/* Filling a mapping costs a thread up to three times as much as writing. */
enum { FEWEST_LANES = 4 };

typedef struct {
    const CogImage *image;
    int number;
    size_t offset; /* from the level's first block */
} WaitingBlock;

/* One level's blocks, in the file's order. */
typedef struct {
    const CogImage *images;
    int image_count;
    WaitingBlock *blocks; /* and one more, for where they end */
    int count;
    Progress *progress;
    double share; /* of the progress */

    int blocks_per_unit;
    MappedTail tail;
} Level;

static const Spooled *spooled_of(const WaitingBlock *block)
{
    return &block->image->waiting[block->number];
}

/* The mask counts as a last plane. */
static bool list_blocks(Level *level, bool is_by_band)
{
    const CogImage *images = level->images;
    const int places = tiling_count(&images->image.blocks);
    const int planes = images->image.planes + level->image_count - 1;
    level->blocks = array_zeroed((size_t)places * (size_t)planes + 1, sizeof *level->blocks);
    if (!level->blocks) {
        gdal.CPLError(CE_Failure, CPLE_OutOfMemory, "Cannot allocate a list of a COG's blocks");
        return false;
    }
    for (int i = 0; i < places * planes; i++) {
        const int place = is_by_band ? i % places : i / planes;
        const int plane = is_by_band ? i / places : i % planes;
        const bool is_mask = plane == images->image.planes;
        WaitingBlock *block = &level->blocks[level->count];
        block->image = &images[is_mask];
        block->number = is_mask ? place : plane * places + place;
        block[1].offset = block->offset + spooled_of(block)->size;
        level->count += spooled_of(block)->size > 0;
    }
    return true;
}

static bool store_by_libtiff(const Level *level)
{
    Progress *progress = level->progress;
    Bytes buffer = {0};
    bool stored = true;
    for (const WaitingBlock *block = level->blocks; stored && block < level->blocks + level->count;
         block++)
        stored =
            cog_image_store(block->image, block->number, &buffer) &&
            rising_progress(fmin(progress->reached + level->share / level->count, 1), "", progress);
    free(buffer.data);
    return stored;
}

static bool copy_unit(void *context, Lane *lane, int unit)
{
    const Level *level = context;
    const int first = unit * level->blocks_per_unit;
    const int end = min_int(first + level->blocks_per_unit, level->count);
    for (const WaitingBlock *block = level->blocks + first; block < level->blocks + end; block++)
        if (!spool_copy(block->image->spool, spooled_of(block), level->tail.data + block->offset))
            return lane_fail(lane, "one thread wrote the COG, since its mapping failed");
    mapped_tail_release(&level->tail, level->blocks[first].offset, level->blocks[end].offset);
    return true;
}

/* Unless that is done, the file is left as it was. */
static RunResult copy_on_lanes(Level *level, Job *job)
{
    const TiffImage *image = &level->images->image;
    const size_t bytes = level->blocks[level->count].offset;
    if (job->lanes < FEWEST_LANES || bytes < FEWEST_LANES * UNIT_BYTES ||
        !tiff_image_may_grow_unseen(image, bytes) ||
        !mapped_tail_open(&level->tail, image->descriptor, bytes))
        return RUN_ABANDONED;
    level->blocks_per_unit = (int)((size_t)level->count * UNIT_BYTES / bytes) + 1;
    const RunResult result = pipeline_run(
        job, &(Plan){(level->count - 1) / level->blocks_per_unit + 1, level, copy_unit,
                     .progress = rising_progress, .progress_arg = level->progress,
                     .progress_base = level->progress->reached,
                     .progress_scale = fmin(level->share, 1 - level->progress->reached)});
    mapped_tail_close(&level->tail, result == RUN_DONE);
    job_count(job, "blocks_mapped", result == RUN_DONE ? (uint64_t)level->count : 0);
    return result;
}

static bool enter_in_tables(const Level *level)
{
    const CogImage *announced[IMAGE_KINDS] = {0};
    for (const WaitingBlock *block = level->blocks; block < level->blocks + level->count; block++) {
        const TiffImage *image = &block->image->image;
        const BlockPlace place = {level->tail.offset + block->offset + FRAME_BYTES,
                                  spooled_of(block)->size - 2 * (size_t)FRAME_BYTES};
        const CogImage **seen = &announced[block->image - level->images];
        if (!tiff_image_enter(image, (uint32_t)block->number, place) ||
            (!*seen && !tiff_image_show_change(image, (uint32_t)block->number, place)))
            return false;
        *seen = block->image;
    }
    return true;
}

static bool store_level(Level *level, Job *job)
{
    for (int kind = 0; kind < level->image_count; kind++)
        if (!tiff_image_begin_writing(&level->images[kind].image))
            return false;
    const RunResult copied = copy_on_lanes(level, job);
    bool stored = copied == RUN_DONE ? enter_in_tables(level)
                                     : copied == RUN_ABANDONED && store_by_libtiff(level);
    for (int kind = 0; stored && kind < level->image_count; kind++)
        stored = cog_image_flush(&level->images[kind]);
    return stored;
}

bool cog_store(const CogFile *file, Job *job, Progress *progress)
{
    const double began = seconds_now();
    double places = 0;
    for (int i = 0; i < file->level_count; i++)
        places += tiling_count(&file->images[i]->image.blocks);
    const double share_of_place = (1 - progress->reached) / places;
    bool stored = true;
    for (int i = file->level_count - 1; stored && i >= 0; i--) {
        Level level = {file->images[i], 1 + file->has_mask, .progress = progress,
                       .share = share_of_place * tiling_count(&file->images[i]->image.blocks)};
        stored = list_blocks(&level, file->is_by_band) && store_level(&level, job);
        free(level.blocks);
    }
    job_add_time(job, STAGE_WRITE, began);
    return stored && rising_progress(1, "", progress);
}
