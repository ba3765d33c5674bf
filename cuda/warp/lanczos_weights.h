/* Lanczos weights. GDAL takes one sine an axis and derives the rest, rounding errors included. */
#pragma once

#include "cuda/filters.h"
#include "cuda/warp/footprint.h"

MATH_FN FilterTaps lanczos_taps(const FilterAxis *axis, double position, int size)
{
    FilterTaps taps = taps_around(position, -axis->radius, axis->radius, size);
    const double scale = axis->scale < 1 ? axis->scale : 1;
    const double phase = axis->centred_weights ? 0 : taps.phase;
    while ((taps.first - phase) * scale < -3)
        taps.first++;
    while ((taps.last - phase) * scale > 3)
        taps.last--;
    return taps;
}

/* The angle whose sine and cosine the weights derive from. */
MATH_FN double lanczos_angle(const FilterAxis *axis, const FilterTaps *taps)
{
    return axis->scale < 1 ? PI / 3 * ((taps->first - taps->phase) * axis->scale)
                           : -PI / 3 * taps->phase;
}

/* At whole steps the product of the two sines takes only three values. */
MATH_FN void weigh_enlarging(FilterTaps *taps, double sine)
{
    const double square = sine * sine;
    const double gain = 3.0 / (PI * PI) * ((3.0 - 4 * square) * sine);
    const double mean = -0.5 * gain * sine;
    const double swing = 0.8660254037844386 * gain * sqrt(1.0 - square);
    for (int k = taps->first; k <= taps->last; k++) {
        const int third = (k + 3) % 3;
        const double top = third == 0 ? gain * sine : third == 1 ? mean - swing : mean + swing;
        const double t = k - taps->phase;
        taps->weights[k - taps->first] = t == 0 ? 1 : top / (t * t);
    }
}

/* Rotates the angles pi * t and pi * t / 3 from tap to tap. The weights come out pi^4 times too
 * large, except where t is exactly 0. */
MATH_FN void weigh_shrinking(const FilterAxis *axis, FilterTaps *taps, double sine, double cosine)
{
    double sines[2] = {(3 - 4 * sine * sine) * sine, sine};
    double cosines[2] = {(4 * cosine * cosine - 3) * cosine, cosine};
    double t = (taps->first - taps->phase) * axis->scale;
    for (int k = 0; k < tap_count(taps); k++) {
        taps->weights[k] = t == 0 ? 1 : 3 * PI * PI * sines[0] * sines[1] / (t * t);
        t += axis->scale;
        UNROLL
        for (int n = 0; n < 2; n++) {
            const double next = sines[n] * axis->step_cosine[n] + cosines[n] * axis->step_sine[n];
            cosines[n] = cosines[n] * axis->step_cosine[n] - sines[n] * axis->step_sine[n];
            sines[n] = next;
        }
    }
}

/* `given` is the sine and cosine of lanczos_angle(), or NULL to compute them here. */
MATH_FN void weigh_lanczos(const FilterAxis *axis, FilterTaps *taps, const double *given)
{
    if (axis->centred_weights) {
        for (int k = taps->first; k <= taps->last; k++)
            taps->weights[k - taps->first] = axis->centred_weights[k + axis->radius];
    } else {
        const double angle = lanczos_angle(axis, taps);
        const double sine = given ? given[0] : sin(angle);
        if (axis->scale < 1)
            weigh_shrinking(axis, taps, sine, given ? given[1] : cos(angle));
        else
            weigh_enlarging(taps, sine);
    }
    for (int k = 0; k < tap_count(taps); k++)
        taps->total += taps->weights[k];
}
