/* The hooks for resampled reads. */
#pragma once

/* After the hooks were set. */
void resample_register(void);
