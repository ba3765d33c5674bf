/* On an untested release, tiny jobs are compared with stock before real ones are taken.
 *
 * A test makes ordinary GDAL calls on small datasets and notes their results. It runs twice:
 * by stock, and on the host back end in the way that a user's job would. Nothing is reported. */
#pragma once

#include <stdatomic.h>

#include "cuda/pixel.h"
#include "gdalplugin/gdal/api.h"

typedef void (*SelfTest)(int kind);

/* One kind of job, such as one method. Starts as zero. */
typedef _Atomic int SelfTestVerdict;

#define FAILED_SELF_TEST "differs from stock in the self-test"

/* Whether jobs of this kind may be taken. The first time on such a release it runs `test`. */
bool self_test_passes(SelfTestVerdict *verdict, SelfTest test, int kind);

/* The same, but on a tested release too. */
bool self_test_passes_anywhere(SelfTestVerdict *verdict, SelfTest test, int kind);

/* On any release, each time: whether the plugin did the work, and gave stock's results. */
bool agrees_with_stock(SelfTest test, int kind);

/* ---- For tests ---- */

void self_test_note_samples(const void *samples, PixelType type, size_t count);

/* Notes each band's pixels. NULL fails the test. */
void self_test_note_dataset(GDALDatasetH dataset);

void self_test_fail(void);

/* What shows that the plugin did the work, if not "pixels": a key of the report. */
void self_test_require(const char *key);

/* A name in /vsimem that no other test in progress has. */
typedef struct {
    char text[80];
} SelfTestName;

SelfTestName self_test_name(const char *ending);

/* ---- For jobs ---- */

typedef enum { SELF_TEST_NONE, SELF_TEST_STOCK, SELF_TEST_PLUGIN } SelfTestSide;

SelfTestSide self_test_side(void);

static inline bool self_test_running(void)
{
    return self_test_side() != SELF_TEST_NONE;
}

/* Does nothing outside a self-test. */
void self_test_note_work(const char *key);
