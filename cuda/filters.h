/* GDAL's interpolation filters, operation for operation. */
#pragma once

#include "cuda/kernel.h"

#define PI 3.14159265358979323846

MATH_FN double bilinear_filter(double x)
{
    return fabs(x) <= 1 ? 1 - fabs(x) : 0;
}

/* Catmull-Rom. */
MATH_FN double cubic_filter(double x)
{
    const double distance = fabs(x);
    if (distance <= 1)
        return x * x * (1.5 * distance - 2.5) + 1;
    return distance <= 2 ? x * x * (-0.5 * distance + 2.5) - 4 * distance + 2 : 0;
}

MATH_FN double truncated_cube(double factor, double x)
{
    return x > 0 ? factor * x * x * x : 0;
}

/* Six times the cubic B-spline. */
MATH_FN double spline_filter(double x)
{
    return truncated_cube(-4, x - 1) + truncated_cube(6, x) + truncated_cube(-4, x + 1) +
           truncated_cube(1, x + 2);
}

/* Three lobes. `one_sine` gets sin 3a from sin a, which rounds differently. */
MATH_FN double lanczos_filter(double x, bool one_sine)
{
    if (x == 0)
        return 1;
    const double angle = PI * x;
    const double third = angle / 3;
    const double sine = sin(third);
    const double product = one_sine ? (3 - 4 * (sine * sine)) * (sine * sine) : sin(angle) * sine;
    return product / (angle * third);
}
