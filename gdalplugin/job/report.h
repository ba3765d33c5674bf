/* Says what became of a job: a JSON line in GDAL_CUDA_REPORT, and words under CPL_DEBUG=CUDA. */
#pragma once

#include <stdio.h>

#include "gdalplugin/job/job.h"

void report_job(const Job *job);

const char *operation_name(Operation operation);

/* Writes `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD. */
void write_json_string(FILE *out, const char *text);
