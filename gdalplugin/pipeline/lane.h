/* A unit's access to the back end.
 *
 * Failure is sticky: after the first one every call does nothing and returns false or NULL. So a
 * unit can make its calls in a row and check only where the host uses a result.
 */
#pragma once

#include "cuda/pixel.h"
#include "gdalplugin/backend/nvjpeg2k.h"
#include "gdalplugin/job/job.h"

typedef struct Lane Lane;

Job *lane_job(const Lane *lane);

/* If so, the host may use back-end memory in place. A transfer onto itself is only counted. */
bool lane_is_on_host(const Lane *lane);

/* From 0 to MAX_LANES - 1: the place of this lane's own state in a planner's arrays. */
int lane_index(const Lane *lane);

/* State that the lane keeps until its run ends, and then gives to `close`, which also names it.
 * Starts as zero. NULL if out of memory. */
void *lane_local(Lane *lane, size_t bytes, void (*close)(void *state));

bool lane_ok(const Lane *lane);

/* Why the lane failed. */
const char *lane_failure(const Lane *lane);

/* Fails the lane, with a reason for the report. Returns false. */
bool lane_fail(Lane *lane, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Back-end memory, aligned to 16 bytes, until the unit ends or lane_release() passes it. */
void *lane_alloc(Lane *lane, size_t bytes);
Raster lane_alloc_raster(Lane *lane, Window window, int bands, PixelType type);
int lane_mark(const Lane *lane);
void lane_release(Lane *lane, int mark);

/* Back-end memory until job_end(). Call lane_wait() before another lane uses what you put there. */
void *lane_alloc_kept(Lane *lane, size_t bytes);

/* Back-end memory for a cache, which frees it by job->backend->release(). Returns NULL, and does
 * not fail the lane, when the cap leaves no room. */
void *lane_try_alloc(Lane *lane, size_t bytes);

/* The lane's host buffer, pinned if `bytes` is at most STAGING_BYTES. The next call reuses it, as
 * sources and sinks do. */
void *lane_staging(Lane *lane, size_t bytes);

/* Both return when the host's side of the copy is finished with. */
bool lane_upload(Lane *lane, void *to, const void *from, size_t bytes);
bool lane_download(Lane *lane, void *to, const void *from, size_t bytes);

/* lane_alloc() and lane_upload() in one. */
void *lane_send(Lane *lane, const void *from, size_t bytes);

bool lane_fill(Lane *lane, void *to, unsigned char value, size_t bytes);

/* Copies the pixels that both windows hold. Bands and type must agree. */
bool lane_copy(Lane *lane, const Raster *to, const Raster *from);

/* Runs the kernel for each x below `width` and y below `height`. `args` is copied. */
bool lane_launch(Lane *lane, Kernel *kernel, const void *args, int width, int height);

/* The same for a kernel that has a team for each item. */
bool lane_launch_teams(Lane *lane, Kernel *kernel, const void *args, int width, int height);

/* As lane_launch(), for items of up to `steps` each, as cost.h counts them. On the GPU that may
 * take several launches, or fail the lane. */
bool lane_launch_steps(Lane *lane, Kernel *kernel, const void *args, int width, int height,
                       double steps);

/* On the GPU only: nvjpeg2k_decode(), to its end. False, and the lane has not failed, if the
 * library refuses. */
bool lane_decode_jpeg2000(Lane *lane, Nvjpeg2kDecoder *decoder, const Jpeg2000Tile *tile,
                          const Raster *to);

bool lane_wait(Lane *lane);
