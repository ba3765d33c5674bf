#include "gdalplugin/ops/coordinates/patches.h"

#include <stdlib.h>

#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/window.h"

enum {
    LARGEST_SIDE = 256,
    SMALLEST_SIDE = 16, /* below this, fitting costs as much as it saves */
    NODES = CURVE_TERMS * CURVE_TERMS,
    CHECKS_A_SIDE = 5,
    CHECKS = CHECKS_A_SIDE * CHECKS_A_SIDE,
};

/* What the checked points may miss by leaves room for those between them. */
#define CHECK_TOLERANCE (0.3 * PATCH_TOLERANCE)

static double node_angle(int node)
{
    return M_PI * (node + 0.5) / CURVE_TERMS;
}

/* The point at (s, t), which run from -1 at the first pixel to 1 at the last. */
static Point position_in(Window window, double offset, double s, double t)
{
    return (Point){window.x + offset + (s + 1) / 2 * (window.width - 1),
                   window.y + offset + (t + 1) / 2 * (window.height - 1), 0};
}

/* Turns values at the nodes into coefficients along the second index, and swaps the indices. */
static void transform_and_transpose(const Point *values, Point *terms)
{
    for (int term = 0; term < CURVE_TERMS; term++) {
        double weights[CURVE_TERMS];
        for (int node = 0; node < CURVE_TERMS; node++)
            weights[node] = cos(term * node_angle(node)) * (term ? 2 : 1) / CURVE_TERMS;
        for (int line = 0; line < CURVE_TERMS; line++) {
            Point sum = {0, 0, 0};
            for (int node = 0; node < CURVE_TERMS; node++) {
                const Point value = values[line * CURVE_TERMS + node];
                sum = (Point){sum.x + weights[node] * value.x, sum.y + weights[node] * value.y,
                              sum.z + weights[node] * value.z};
            }
            terms[term * CURVE_TERMS + line] = sum;
        }
    }
}

static void series_at(const Patch *patch, double t, Point terms[CURVE_TERMS])
{
    for (int i = 0; i < CURVE_TERMS; i++)
        terms[i] = chebyshev_sum(patch->terms[i], t);
}

void patch_row(const Patch *patch, int y, Point terms[CURVE_TERMS])
{
    series_at(patch, 2.0 * (y - patch->window.y) / (patch->window.height - 1) - 1, terms);
}

/* These are where the error of an interpolant at the nodes peaks, and they include the corners,
 * which a discontinuity may clip. */
static double check_position(int index)
{
    return cos(M_PI * index / (CHECKS_A_SIDE - 1));
}

static bool passes_checks(const Patch *patch, const Point *truth)
{
    for (int i = 0; i < CHECKS; i++) {
        Point terms[CURVE_TERMS];
        series_at(patch, check_position(i / CHECKS_A_SIDE), terms);
        const Point guess = chebyshev_sum(terms, check_position(i % CHECKS_A_SIDE));
        if (!(fabs(guess.x - truth[i].x) < CHECK_TOLERANCE &&
              fabs(guess.y - truth[i].y) < CHECK_TOLERANCE &&
              fabs(guess.z - truth[i].z) < CHECK_TOLERANCE))
            return false;
    }
    return true;
}

/* An affine map puts many points on exact ties, where the last bit decides the rounding. */
static bool is_curved(const Patch *patch)
{
    const Point bends[] = {patch->terms[2][0], patch->terms[1][1], patch->terms[0][2]};
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += fabs(bends[i].x) + fabs(bends[i].y);
    return sum > PATCH_TOLERANCE;
}

typedef enum { FITS, MISSES, HOPELESS } Fit;

static Fit fit(Patch *patch, const Mapping *mapping, double offset)
{
    Point points[NODES + CHECKS];
    Point halfway[NODES];
    for (int i = 0; i < NODES; i++)
        points[i] = position_in(patch->window, offset, cos(node_angle(i / CURVE_TERMS)),
                                cos(node_angle(i % CURVE_TERMS)));
    for (int i = 0; i < CHECKS; i++)
        points[NODES + i] = position_in(patch->window, offset, check_position(i % CHECKS_A_SIDE),
                                        check_position(i / CHECKS_A_SIDE));
    if (!map_few_points(mapping, NODES + CHECKS, points))
        return MISSES;
    transform_and_transpose(points, halfway);
    transform_and_transpose(halfway, &patch->terms[0][0]);
    if (!passes_checks(patch, points + NODES))
        return MISSES;
    return is_curved(patch) ? FITS : HOPELESS;
}

static bool add(Patches *patches, const Patch *patch)
{
    Patch *moved =
        array_with_room(patches->patches, sizeof *moved, &patches->capacity, patches->count + 1);
    if (!moved)
        return false;
    patches->patches = moved;
    patches->patches[patches->count++] = *patch;
    return true;
}

/* Halves by the longer side, left or top first, which keeps each row's patches in order. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the window's area */
bool patches_fit(Patches *patches, const Mapping *mapping, Window window, double offset)
{
    const int longer = max_int(window.width, window.height);
    Patch patch = {.window = window};
    Fit result = window.width < 2 || window.height < 2 ? HOPELESS : MISSES;
    if (result == MISSES && longer <= LARGEST_SIDE)
        result = fit(&patch, mapping, offset);
    if (result != MISSES || longer < 2 * SMALLEST_SIDE) {
        patch.fits = result == FITS;
        return add(patches, &patch);
    }
    Window halves[2];
    window_halve(window, halves);
    return patches_fit(patches, mapping, halves[0], offset) &&
           patches_fit(patches, mapping, halves[1], offset);
}
