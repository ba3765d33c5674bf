#include "unit.h"

#include <stdlib.h>

#include "gdalplugin/ops/coordinates/patches.h"
#include "gdalplugin/ops/coordinates/smoothness.h"
#include "gdalplugin/ops/coordinates/trace.h"

enum { COLUMNS = 700 };

typedef struct {
    double bend;
    double jump_beyond; /* x + y past which the result jumps */
    double hole_at;     /* points within 9 of this x fail */
    long points;
} Shape;

static int bent(void *argument, int to_source, int count, double *x, double *y, double *z,
                int *succeeded)
{
    (void)to_source;
    Shape *shape = argument;
    shape->points += count;
    for (int i = 0; i < count; i++) {
        const double column = x[i];
        succeeded[i] = fabs(column - shape->hole_at) > 9;
        x[i] = column + shape->bend * sin(column / 2000 + y[i] / 3000) +
               (column + y[i] > shape->jump_beyond ? 0.001 : 0);
        y[i] += shape->bend * column * column * 1e-6;
        z[i] = column / 100;
    }
    return TRUE;
}

static SpanList traced(const Transformer *transformer, Window wanted, bool fits_curves)
{
    SpanList list;
    span_list_init(&list, wanted);
    Trace trace = {.transformer = transformer,
                   .first_column = 0,
                   .columns = COLUMNS,
                   .offset = 0.5,
                   .fits_curves = fits_curves,
                   .list = &list};
    trace_rows(&(Mapping){transformer->function, transformer->argument, .direction = TO_SOURCE},
               &trace);
    assert_false(list.out_of_memory || list.irregular);
    return list;
}

/* The largest distance from what GDAL's own call on each whole row gives. */
static double worst_error(const SpanList *list, GDALTransformerFunc function, void *argument)
{
    const Coordinates view = span_list_view(list);
    double worst = 0;
    for (int row = view.window.y; row < view.window.y + view.window.height; row++) {
        double x[COLUMNS];
        double y[COLUMNS];
        double z[COLUMNS] = {0};
        int succeeded[COLUMNS];
        for (int i = 0; i < COLUMNS; i++) {
            x[i] = i + 0.5;
            y[i] = row + 0.5;
        }
        function(argument, TRUE, COLUMNS, x, y, z, succeeded);
        for (int i = view.window.x; i < view.window.x + view.window.width; i++) {
            const Point point = point_at(&view, i, row);
            assert_int_equal(!isnan(point.x), succeeded[i] != 0);
            if (!succeeded[i])
                continue;
            worst = fmax(worst, fabs(point.x - x[i]) + fabs(point.y - y[i]) + fabs(point.z - z[i]));
            assert_true(point.x >= list->bounds.least_x && point.x <= list->bounds.greatest_x);
        }
    }
    return worst;
}

static void spans_repeat_the_approximator_bit_for_bit(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (int trial = 0; trial < 200; trial++) {
        Shape shape = {pow(10, rand_r(&seed) % 6), INFINITY, rand_r(&seed) % (2 * COLUMNS), 0};
        void *approximator = gdal.GDALCreateApproxTransformer(bent, &shape, 0.125);
        Transformer transformer;
        transformer_open(&transformer, gdal.GDALApproxTransform, approximator);
        transformer.pointwise = trial % 2;
        const int first = rand_r(&seed) % COLUMNS;
        SpanList list = traced(
            &transformer, (Window){first, trial, 1 + rand_r(&seed) % (COLUMNS - first), 3}, false);
        assert_true(worst_error(&list, gdal.GDALApproxTransform, approximator) == 0);
        span_list_free(&list);
        gdal.GDALDestroyTransformer(approximator);
    }
}

static void patches_hold_the_tolerance_beside_jumps_and_holes(void **state)
{
    (void)state;
    const Window window = {30, 0, 600, 300};
    /* The second jump clips one pixel off the window's corner. */
    Shape shapes[] = {{500, INFINITY, -100, 0}, {500, 928.7, -100, 0}, {500, 400, 333, 0}};
    for (int i = 0; i < 3; i++) {
        const Transformer transformer = {
            .function = bent, .argument = &shapes[i], .pointwise = true};
        SpanList list = traced(&transformer, window, true);
        assert_true(list.has_curves);
        assert_in_range(shapes[i].points, 1, i < 2 ? 3000 : 60000);
        assert_true(worst_error(&list, bent, &shapes[i]) < PATCH_TOLERANCE);
        span_list_free(&list);
    }
}

static void one_point_can_be_replaced(void **state)
{
    (void)state;
    Shape shape = {500, INFINITY, -100, 0};
    const Transformer transformer = {.function = bent, .argument = &shape, .pointwise = true};
    SpanList before = traced(&transformer, (Window){0, 0, 400, 40}, true);
    SpanList after = traced(&transformer, before.window, true);
    const int columns[] = {0, 199, 200, 201, 399};
    for (int i = 0; i < 5; i++)
        span_list_set_point(&after, columns[i], 7, (Point){-1, -1, -1});
    const Coordinates views[2] = {span_list_view(&before), span_list_view(&after)};
    int changed = 0;
    for (int i = 0; i < 400 * 40; i++)
        changed +=
            point_at(&views[0], i % 400, i / 400).x != point_at(&views[1], i % 400, i / 400).x;
    assert_int_equal(changed, 5);
    for (int i = 0; i < 5; i++)
        assert_true(point_at(&views[1], columns[i], 7).x == -1);
    span_list_free(&before);
    span_list_free(&after);
}

static void grids_and_interruptions_are_not_smooth(void **state)
{
    (void)state;
    assert_true(
        proj_string_is_smooth("+proj=pipeline +step +inv +proj=utm +zone=33 +step +proj=laea"));
    assert_false(proj_string_is_smooth("+proj=pipeline +step +proj=hgridshift +grids=a.tif"));
    assert_false(proj_string_is_smooth("+proj=pipeline +step +inv +proj=utm +step +proj=igh"));
    assert_false(proj_string_is_smooth("+proj=longlat +nadgrids=a.gsb"));
    assert_false(proj_string_is_smooth("EPSG:1671"));
}

static bool is_smooth_with_network(bool enabled)
{
    ((void (*)(int))gdal_symbol("OSRSetPROJEnableNetwork"))(enabled);
    char *options[] = {"SRC_SRS=EPSG:4225", "DST_SRS=EPSG:4674", "SRC_METHOD=NO_GEOTRANSFORM",
                       "DST_METHOD=NO_GEOTRANSFORM", NULL};
    void *argument = gdal.GDALCreateGenImgProjTransformer2(NULL, NULL, options);
    assert_non_null(argument);
    Transformer transformer;
    transformer_open(&transformer, gdal.GDALGenImgProjTransform, argument);
    const bool smooth = transformer_is_smooth(&transformer);
    transformer_close(&transformer);
    gdal.GDALDestroyTransformer(argument);
    return smooth;
}

/* No point is transformed, so PROJ has no grid to fetch. */
static void a_grid_on_the_network_counts(void **state)
{
    (void)state;
    assert_int_equal(setenv("PROJ_NETWORK_ENDPOINT", "http://127.0.0.1:9", 1), 0);
    assert_true(is_smooth_with_network(false));
    assert_false(is_smooth_with_network(true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_repeat_the_approximator_bit_for_bit),
        cmocka_unit_test(patches_hold_the_tolerance_beside_jumps_and_holes),
        cmocka_unit_test(one_point_can_be_replaced),
        cmocka_unit_test(grids_and_interruptions_are_not_smooth),
        cmocka_unit_test(a_grid_on_the_network_counts),
    };
    return cmocka_run_group_tests(tests, load_gdal, NULL);
}
