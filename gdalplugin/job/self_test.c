#include "gdalplugin/job/self_test.h"

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/release.h"

enum { UNTESTED, PASSED, FAILED };

static _Thread_local bool running;
static _Thread_local int outcome;

bool self_test_running(void)
{
    return running;
}

void self_test_record(bool identical)
{
    outcome = identical && outcome != FAILED ? PASSED : FAILED;
}

bool agrees_with_stock(void (*exercise)(int kind), int kind)
{
    const bool was_running = running;
    const int outer_outcome = outcome;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    running = true;
    outcome = UNTESTED;
    exercise(kind);
    const bool agrees = outcome == PASSED;
    running = was_running;
    outcome = outer_outcome;
    error_trap_end(&trap);
    return agrees;
}

bool self_test_passes(SelfTestVerdict *verdict, void (*exercise)(int kind), int kind)
{
    if (running || !gdal_needs_self_test())
        return true;
    if (*verdict == UNTESTED)
        *verdict = agrees_with_stock(exercise, kind) ? PASSED : FAILED;
    return *verdict == PASSED;
}
