/* The attributes of <PixelFunctionArguments>.
 *
 * A bad value sets the problem, which names the function and the argument, and yields the
 * fallback. So read all of them, then check once.
 */
#pragma once

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/ops/pixelfunc/text/problem.h"

typedef struct {
    const char *function;
    const CPLXMLNode *xml; /* may be NULL */
    Problem *problem;
} Arguments;

/* Returns false. */
bool argument_fail(const Arguments *arguments, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Checks that each argument is in `names`, a list such as "size, stat", and is there once. */
bool arguments_known(const Arguments *arguments, const char *names);

/* The value as written, or NULL if it is absent or empty. */
const char *argument_text(const Arguments *arguments, const char *name);

/* Checks that it is present. `hint` says what to give. */
bool argument_require(const Arguments *arguments, const char *name, const char *hint);

/* A finite number, which may be a fraction such as 1/9. */
double argument_number(const Arguments *arguments, const char *name, double fallback);

int argument_integer(const Arguments *arguments, const char *name, int fallback, int low, int high);

/* The odd side of a square window, as 5 or as 5x5. */
int argument_size(const Arguments *arguments, const char *name, int fallback, int low, int high);

bool argument_flag(const Arguments *arguments, const char *name, bool fallback);

/* The value's place in `choices`, a list such as "min, max". */
int argument_choice(const Arguments *arguments, const char *name, const char *choices,
                    int fallback);

/* Reads up to `most` numbers, set apart by blanks, commas, semicolons or brackets. Returns their
 * count: 0 if the argument is absent or bad. */
int argument_numbers(const Arguments *arguments, const char *name, double *numbers, int most);
