/* Says what became of a job: JSON lines in GDAL_CUDA_REPORT, and words under CPL_DEBUG=CUDA. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/job/cost.h"

typedef enum {
    OP_WARP,
    OP_RESAMPLE,
    OP_OVERVIEW,
    OP_PIXELFUNC,
    OP_COPY,
    OP_TILES,
    OP_COUNT
} Operation;

typedef enum {
    STAGE_START,
    STAGE_READ,
    STAGE_COORDINATES,
    STAGE_KERNEL,
    STAGE_WRITE,
    STAGE_COUNT
} Stage;

enum { MAX_COUNTERS = 16 };

/* What one call, or all of a job's calls, did of one operation. */
typedef struct {
    Operation operation;
    bool is_silent;              /* there was nothing to do, or other lines tell of it */
    const char *source, *method; /* each may be NULL */
    const char *serial_read;     /* a literal: why one thread had to read, or NULL */
    char reason[256];
    uint64_t pixels, gpu_pixels, stock_pixels; /* the first counts both back ends */
    _Atomic uint64_t bytes_up, bytes_down;
    int threads;
    double seconds;
    _Atomic uint64_t nanoseconds[STAGE_COUNT]; /* summed over threads */
    Forecast forecast;
    struct {
        const char *key;
        uint64_t value;
    } counters[MAX_COUNTERS];
} ReportLine;

/* Surrounds a hooked call. Calls inside it join the outermost one's job. */
typedef struct Report {
    CallFrame frame;
    struct Report *outermost;
    uint64_t number; /* of the job, in the outermost */
    pthread_mutex_t lock;
    _Atomic int running_calls;
    ReportLine *lines[OP_COUNT];
    int line_count;
} Report;

/* The report must not move until report_end(), which for the outermost writes the job's lines. */
void report_begin(Report *report);
void report_end(Report *report);

/* Adds to the job's line for that operation. Any thread may call it. */
void report_add(Report *report, const ReportLine *line);

/* Changes the number of the job's calls that have a back end, and returns it. */
int report_count_running_calls(Report *report, int change);

/* A call that the plugin cannot even look at. */
void report_refusal(Operation operation, const char *reason);

/* `key` must be a literal. */
void report_line_count(ReportLine *line, const char *key, uint64_t value);

const char *operation_name(Operation operation);

/* Writes `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD. */
void write_json_string(FILE *out, const char *text);
