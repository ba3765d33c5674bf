/* On an untested release, tiny jobs are compared with stock before real ones are taken.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* One kind of job, such as one method. Starts as zero. */
typedef _Atomic int SelfTestVerdict;

/* Whether jobs of this kind may be taken. The first time on such a release it calls `exercise`,
 * which makes ordinary GDAL calls on small MEM datasets. During that call, jobs on this thread
 * run on the host back end with verification on, and report nothing. The kind passes if some
 * values were compared and none differed. */
bool self_test_passes(SelfTestVerdict *verdict, void (*exercise)(int kind), int kind);

/* Runs `exercise` in that way on any release, each time it is called. */
bool agrees_with_stock(void (*exercise)(int kind), int kind);

/* For job.c: whether this thread is inside `exercise`, and the tally of what it compared. */
bool self_test_running(void);
void self_test_record(bool identical);
