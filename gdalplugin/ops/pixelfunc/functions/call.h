/* The plugin's own pixel functions. Each adds steps to a chain. */
#pragma once

#include "gdalplugin/ops/pixelfunc/chain/chain.h"
#include "gdalplugin/ops/pixelfunc/text/arguments.h"
#include "gdalplugin/ops/pixelfunc/text/formula.h"

enum { MOST_SOURCES = 512 };

/* One derived band. Its inputs read as NaN where they are nodata. */
typedef struct {
    Chain *chain;
    Arguments arguments;
    Value *inputs;
    const FormulaInput *names;
    int input_count;
    bool byte_source; /* the first source is of type Byte */
    Storage storage;
    const double *geotransform; /* NULL if there is none */
    const char *folder;         /* the VRT's */
} Call;

typedef struct {
    const char *name;
    const char *arguments; /* such as "size, stat" */
    int fewest_sources, most_sources;
    bool (*add)(const Call *call, Value *result);
} OwnFunction;

extern const OwnFunction OWN_FUNCTIONS[];
extern const int OWN_FUNCTION_COUNT;

/* The name may be in any letter case, with blanks around it. NULL if it is not one of ours. */
const OwnFunction *own_function_named(const char *name);

/* Checks the number of sources and the names of the arguments. */
bool own_function_accepts(const OwnFunction *function, const Arguments *arguments, int sources);

bool add_expression(const Call *call, Value *result);
bool add_gray(const Call *call, Value *result);
bool add_norm_diff(const Call *call, Value *result);
bool add_linear(const Call *call, Value *result);
bool add_gamma(const Call *call, Value *result);
bool add_threshold(const Call *call, Value *result);

bool add_convolve(const Call *call, Value *result);
bool add_gaussian(const Call *call, Value *result);
bool add_sobel(const Call *call, Value *result);
bool add_laplacian(const Call *call, Value *result);
bool add_focal(const Call *call, Value *result);

bool add_texture(const Call *call, Value *result);

bool add_row_weighted_sum(const Call *call, Value *result);
bool add_row_scan(const Call *call, Value *result);

/* Rounds a source to a <SourceTransferType>. Nodata stays nodata. */
bool round_to_transfer_type(Chain *chain, PixelType type, Value *value);
