/* Which calls of the CUDA double fail. The environment decides, when the first call is made:
 *
 *   CUDA_DOUBLE_FAIL=NAME:N:CODE   the Nth call of NAME, or of any function for *, returns CODE
 *   CUDA_DOUBLE_STICKY=1           so does every later call, as after a fault in a kernel
 */
#pragma once

/* Counts a call. Returns 0, or the code that it must fail with. Not thread-safe. */
int planned_failure(const char *function);

/* A number from the environment. */
long setting(const char *name, long fallback);

/* Ends the process: the plugin did what a real driver punishes, perhaps only now and then. */
_Noreturn void misuse(const char *what);

/* For tests: the function that failed first, or NULL. */
extern const char *cuda_double_failed_call;
