/* A GDAL transformer, made usable from every lane. */
#pragma once

#include <pthread.h>

#include "cuda/warp/coordinates.h"
#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/pipeline/pipeline.h"

typedef enum { TO_DESTINATION, TO_SOURCE } Direction;

/* The part of a destination that stock gives to a worker process, which warps into a raster of just
 * that. Its geotransform rounds in another way. */
typedef struct {
    int x, y;
    ImageSideLayout side;
} WorkerRaster;

/* The exact transformation in one direction, for use on the current thread. */
typedef struct {
    GDALTransformerFunc function;
    void *argument;
    Direction direction;
    const WorkerRaster *worker; /* optional, and only for an image-to-image transformer */
} Mapping;

enum { PROBE_POINTS = 9 };

typedef struct Clone Clone;

typedef struct {
    GDALTransformerFunc function; /* beneath GDAL's approximator, if there is one */
    void *argument;
    bool approximated;
    double max_error[2];  /* by direction */
    bool pointwise;       /* a point's result does not depend on the others in the call */
    bool affine, upright; /* upright: affine without rotation */
    bool geolocates;      /* by arrays */

    pthread_mutex_t lock; /* over any use of the original while lanes run */
    bool cloning;
    Point probes[2][PROBE_POINTS], answers[2][PROBE_POINTS];
    Clone *clones[MAX_LANES];
} Transformer;

/* Whether the plugin can look into this libgdal's transformers. If not, they count as the caller's
 * own. Notes its reason in the paths. */
bool transformers_are_known(void);
bool reprojections_are_known(void);

/* NULL unless this is GDAL's image-to-image transformer. */
const ImageToImageLayout *as_image_to_image(GDALTransformerFunc function, const void *argument);

/* NULL if the transformer does not reproject, or does so through an approximator. */
const ReprojectionLayout *plain_reprojection(const ImageToImageLayout *transformer);

void transformer_open(Transformer *transformer, GDALTransformerFunc function, void *argument);

/* Those of each RPC transformer that is created. */
void transformer_note_rpc_options(char **options);

/* Whether lanes may have copies of it. If not, the calling thread transforms every point. */
bool transformer_suits_lanes(const Transformer *transformer);

/* Lets lanes work with copies. A copy must give the original's exact answers for points spread
 * over `area` of the destination; without one, a lane asks the calling thread. */
void transformer_allow_copies(Transformer *transformer, Window area);

void transformer_close(Transformer *transformer);

/* Runs `task` with a mapping, on whichever thread may use one, and counts the time. */
bool with_mapping(Transformer *transformer, Lane *lane, Direction direction,
                  const WorkerRaster *worker, void (*task)(const Mapping *mapping, void *context),
                  void *context);

/* Transforms in place, in one call. `succeeded` gets each point's flag. Returns the call's own. */
bool map_points(const Mapping *mapping, int count, double *x, double *y, double *z, int *succeeded);

/* The same for a few hundred points at most, with failure shown as a NaN x. */
bool map_few_points(const Mapping *mapping, int count, Point *points);

Point map_point(const Mapping *mapping, double x, double y);
