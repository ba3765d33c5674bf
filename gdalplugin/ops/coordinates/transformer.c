#include "gdalplugin/ops/coordinates/transformer.h"

#include <stdlib.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/layout_checks.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/support/system.h"

enum { FEW_POINTS = 400 };

typedef enum { UNTRIED, USABLE, UNUSABLE } CloneState;

/* Part by part. GDAL would copy a reprojection by way of WKT and the PROJ database, which takes
 * milliseconds, can lose digits, and heeds the settings of the moment. */
struct Clone {
    CloneState states[2];
    void *sides[2]; /* of the source and the destination, where those have a transformer */
    ImageToImageLayout image_to_image;
    ReprojectionLayout reprojection;
};

bool transformers_are_known(void)
{
    if (!transformer_layouts_hold())
        return path_turn_off(PATH_PARALLEL_COORDINATES, "GDAL's transformers have changed");
    if (!internals.clone_transformer)
        return path_turn_off(PATH_PARALLEL_COORDINATES, "this libgdal cannot copy a transformer");
    return true;
}

bool reprojections_are_known(void)
{
    return reprojection_layout_holds() ||
           path_turn_off(PATH_PARALLEL_COORDINATES, "GDAL's reprojections have changed");
}

const ImageToImageLayout *as_image_to_image(GDALTransformerFunc function, const void *argument)
{
    return IS_GDAL_FUNCTION(function, GDALGenImgProjTransform) && transformers_are_known()
               ? argument
               : NULL;
}

const ReprojectionLayout *plain_reprojection(const ImageToImageLayout *transformer)
{
    return IS_GDAL_FUNCTION(transformer->reproject, GDALReprojectionTransform) &&
                   reprojections_are_known()
               ? transformer->reprojection
               : NULL;
}

static bool side_geolocates(const ImageSideLayout *side)
{
    return side->argument && has_class(side->argument, "GDALGeoLocTransformer");
}

static bool side_is_pointwise(const ImageSideLayout *side)
{
    return !side->argument || has_class(side->argument, "GDALGCPTransformer") ||
           has_class(side->argument, "GDALTPSTransformer") || side_geolocates(side);
}

static bool side_is_upright(const ImageSideLayout *side)
{
    return side->geotransform[2] == 0 && side->geotransform[4] == 0;
}

void transformer_open(Transformer *transformer, GDALTransformerFunc function, void *argument)
{
    *transformer = (Transformer){.function = function, .argument = argument};
    pthread_mutex_init(&transformer->lock, NULL);
    if (IS_GDAL_FUNCTION(function, GDALApproxTransform) && transformers_are_known()) {
        const ApproximatorLayout *approximator = argument;
        transformer->function = approximator->base_function;
        transformer->argument = approximator->base_argument;
        transformer->max_error[TO_DESTINATION] = approximator->max_error[0];
        transformer->max_error[TO_SOURCE] = approximator->max_error[1];
        transformer->approximated =
            approximator->max_error[0] != 0 || approximator->max_error[1] != 0;
    }
    const ImageToImageLayout *parts =
        as_image_to_image(transformer->function, transformer->argument);
    if (!parts)
        return;
    /* With this option set, GDAL picks one operation for all the points of a call. */
    const bool picks_per_call = gdal.CPLGetConfigOption("OGR_CT_OP_SELECTION", NULL) != NULL;
    transformer->pointwise =
        side_is_pointwise(&parts->source) && side_is_pointwise(&parts->destination) &&
        (!parts->reprojection || (plain_reprojection(parts) && !picks_per_call));
    transformer->geolocates =
        side_geolocates(&parts->source) || side_geolocates(&parts->destination);
    transformer->affine =
        !parts->source.argument && !parts->destination.argument && !parts->reprojection;
    transformer->upright = transformer->affine && side_is_upright(&parts->source) &&
                           side_is_upright(&parts->destination);
}

static void move_points(int count, double *x, double *y, int across, int down)
{
    for (int i = 0; i < count; i++) {
        x[i] += across;
        y[i] += down;
    }
}

bool map_points(const Mapping *mapping, int count, double *x, double *y, double *z, int *succeeded)
{
    const bool to_source = mapping->direction == TO_SOURCE;
    const WorkerRaster *worker = mapping->worker;
    if (!worker)
        return mapping->function(mapping->argument, to_source, count, x, y, z, succeeded) != 0;
    ImageToImageLayout own = *(const ImageToImageLayout *)mapping->argument;
    own.destination = worker->side;
    move_points(to_source ? count : 0, x, y, -worker->x, -worker->y);
    const bool result = mapping->function(&own, to_source, count, x, y, z, succeeded) != 0;
    move_points(to_source ? 0 : count, x, y, worker->x, worker->y);
    return result;
}

bool map_few_points(const Mapping *mapping, int count, Point *points)
{
    double x[FEW_POINTS];
    double y[FEW_POINTS];
    double z[FEW_POINTS];
    int succeeded[FEW_POINTS];
    count = min_int(count, FEW_POINTS);
    if (count <= 0)
        return true;
    for (int i = 0; i < count; i++) {
        x[i] = points[i].x;
        y[i] = points[i].y;
        z[i] = 0;
        succeeded[i] = 0;
    }
    bool all = map_points(mapping, count, x, y, z, succeeded);
    for (int i = 0; i < count; i++) {
        points[i] = (Point){succeeded[i] ? x[i] : NAN, y[i], z[i]};
        all = all && succeeded[i];
    }
    return all;
}

Point map_point(const Mapping *mapping, double x, double y)
{
    Point point = {x, y, 0};
    map_few_points(mapping, 1, &point);
    return point;
}

static void answer_probes(const Transformer *transformer, const Mapping *mapping, Point *answers)
{
    ErrorTrap trap;
    memcpy(answers, transformer->probes[mapping->direction], sizeof(Point[PROBE_POINTS]));
    error_trap_begin(&trap, NULL);
    map_few_points(mapping, PROBE_POINTS, answers);
    error_trap_end(&trap);
}

/* For the rest of the process, because a transformer does not show those options. */
static _Atomic bool rpcs_may_lose_options;

void transformer_note_rpc_options(char **options)
{
    if (gdal.CSLFetchNameValue(options, "RPC_FOOTPRINT") ||
        gdal.CSLFetchNameValue(options, "RPC_DEM_SRS"))
        rpcs_may_lose_options = true;
}

/* A copy of geolocation arrays would lose options too, and build its own backward map. But
 * GDALGeoLocTransform only reads arrays that are in memory. */
static bool side_is_shared(const ImageSideLayout *side)
{
    return side_geolocates(side) && geolocation_layout_holds(side->argument) &&
           ((const GeolocationLayout *)side->argument)->is_in_memory == 1;
}

static bool side_suits_lanes(const ImageSideLayout *side)
{
    if (side->argument && has_class(side->argument, "GDALRPCTransformer"))
        return !rpcs_may_lose_options && !hooks_inactive(HOOKS_RPCS);
    return !side->argument || has_class(side->argument, "GDALGCPTransformer") ||
           has_class(side->argument, "GDALTPSTransformer") ||
           has_class(side->argument, "GDALHomographyTransformer") || side_is_shared(side);
}

bool transformer_suits_lanes(const Transformer *transformer)
{
    /* Only GDAL's own transformers are known to start with a header that says how to copy them. */
    const ImageToImageLayout *parts =
        as_image_to_image(transformer->function, transformer->argument);
    return parts && side_suits_lanes(&parts->source) && side_suits_lanes(&parts->destination);
}

void transformer_allow_copies(Transformer *transformer, Window area)
{
    transformer->cloning = transformer_suits_lanes(transformer);
    if (!transformer->cloning || transformer->affine)
        return;
    Mapping original = {transformer->function, transformer->argument, .direction = TO_SOURCE};
    for (int i = 0; i < PROBE_POINTS; i++) {
        const int row = i / 3;
        transformer->probes[TO_SOURCE][i] = (Point){area.x + area.width * (0.17 + 0.33 * (i % 3)),
                                                    area.y + area.height * (0.17 + 0.33 * row), 0};
    }
    answer_probes(transformer, &original, transformer->answers[TO_SOURCE]);
    for (int i = 0; i < PROBE_POINTS; i++) {
        const Point answer = transformer->answers[TO_SOURCE][i];
        transformer->probes[TO_DESTINATION][i] = isfinite(answer.x) ? answer : (Point){0, 0, 0};
    }
    original.direction = TO_DESTINATION;
    answer_probes(transformer, &original, transformer->answers[TO_DESTINATION]);
}

static bool copy_side(ImageSideLayout *side, void **copy)
{
    if (!side->argument || side_is_shared(side))
        return true;
    if (!*copy)
        *copy = internals.clone_transformer(side->argument);
    side->argument = *copy;
    return *copy != NULL;
}

static void *copy_for(Transformer *transformer, Clone *clone, Direction direction)
{
    const ImageToImageLayout *parts = transformer->argument;
    ImageToImageLayout copy = *parts;
    if (!copy_side(&copy.source, &clone->sides[0]) ||
        !copy_side(&copy.destination, &clone->sides[1]))
        return NULL;
    if (parts->reprojection) {
        const ReprojectionLayout *reprojection = plain_reprojection(parts);
        OGRCoordinateTransformationH *own = &clone->reprojection.transformations[direction];
        if (!reprojection || !reprojection->transformations[direction] ||
            !(*own = gdal.OCTClone(reprojection->transformations[direction])))
            return NULL;
        clone->reprojection.header = reprojection->header;
        clone->reprojection.time = reprojection->time;
        copy.reprojection = &clone->reprojection;
    }
    clone->image_to_image = copy;
    return &clone->image_to_image;
}

static bool answers_alike(const Transformer *transformer, const Mapping *copy)
{
    Point answers[PROBE_POINTS];
    answer_probes(transformer, copy, answers);
    bool any = false;
    for (int i = 0; i < PROBE_POINTS; i++) {
        const Point a = answers[i];
        const Point b = transformer->answers[copy->direction][i];
        if (isnan(a.x) != isnan(b.x) || (!isnan(a.x) && (a.x != b.x || a.y != b.y || a.z != b.z)))
            return false;
        any = any || !isnan(a.x);
    }
    return any;
}

/* Points `mapping` at the lane's own copy. False if it has none. */
static bool use_copy(Transformer *transformer, Lane *lane, Mapping *mapping)
{
    Clone **slot = &transformer->clones[lane_index(lane)];
    if (!transformer->cloning || (!*slot && !(*slot = calloc(1, sizeof **slot))))
        return false;
    Clone *clone = *slot;
    CloneState *state = &clone->states[mapping->direction];
    if (*state == UNTRIED) {
        ErrorTrap trap;
        error_trap_begin(&trap, NULL);
        pthread_mutex_lock(&transformer->lock);
        const Mapping copy = {mapping->function, copy_for(transformer, clone, mapping->direction),
                              .direction = mapping->direction};
        pthread_mutex_unlock(&transformer->lock);
        error_trap_end(&trap);
        *state = copy.argument && answers_alike(transformer, &copy) ? USABLE : UNUSABLE;
    }
    if (*state == USABLE)
        mapping->argument = &clone->image_to_image;
    return *state == USABLE;
}

typedef struct {
    Transformer *transformer;
    Mapping mapping;
    void (*task)(const Mapping *mapping, void *context);
    void *context;
} MappingCall;

static bool call_with_original(void *argument)
{
    MappingCall *call = argument;
    pthread_mutex_lock(&call->transformer->lock);
    call->task(&call->mapping, call->context);
    pthread_mutex_unlock(&call->transformer->lock);
    return true;
}

bool with_mapping(Transformer *transformer, Lane *lane, Direction direction,
                  const WorkerRaster *worker, void (*task)(const Mapping *mapping, void *context),
                  void *context)
{
    const double began = seconds_now();
    MappingCall call = {transformer,
                        {transformer->function, transformer->argument, direction, worker},
                        task,
                        context};
    if (!lane_ok(lane))
        return false;
    if (transformer->affine || use_copy(transformer, lane, &call.mapping))
        task(&call.mapping, context);
    else
        lane_on_caller(lane, call_with_original, &call);
    job_add_time(lane_job(lane), STAGE_COORDINATES, began);
    return lane_ok(lane);
}

void transformer_close(Transformer *transformer)
{
    for (int lane = 0; lane < MAX_LANES; lane++) {
        Clone *clone = transformer->clones[lane];
        for (int side = 0; clone && side < 2; side++)
            if (clone->sides[side])
                gdal.GDALDestroyTransformer(clone->sides[side]);
        for (int direction = 0; clone && direction < 2; direction++)
            gdal.OCTDestroyCoordinateTransformation(clone->reprojection.transformations[direction]);
        free(clone);
        transformer->clones[lane] = NULL;
    }
}
