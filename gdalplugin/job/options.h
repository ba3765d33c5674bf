/* The plugin's configuration options. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "gdalplugin/backend/backend.h"

typedef enum { MODE_AUTO, MODE_OFF, MODE_GPU, MODE_HOST } Mode;

typedef struct {
    Mode mode;
    bool verify;
    bool fits_coordinates;
    bool allows_cpu;
    bool uses_avx2; /* on the host back end */
    bool encodes_by_kernels;
    int device;
    size_t memory; /* the cap on back-end memory, in bytes */
} Options;

/* A wrong value gets one warning, and the default. */
Options options_read(void);

/* The options as GDAL's drivers describe theirs. */
extern const char OPTIONS_XML[];
