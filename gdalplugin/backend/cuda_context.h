/* The process's CUDA context: its start in the background, and its state. */
#pragma once

#include "gdalplugin/backend/backend.h"

bool cuda_is_starting(void);

/* Waits for the start. Returns NULL, or why there is no context. */
const char *cuda_await_start(void);

/* Makes the context current on this thread, above whatever the host program has there. */
const char *cuda_enter(void);
void cuda_leave(void);

/* The kernel's CUDA function; its module is loaded on first use. Needs the context current. */
const char *cuda_function(Kernel *kernel, void **function);
