/* A handle of a dataset for each lane, opened when the lane first reads. */
#pragma once

#include "gdalplugin/io/reader.h"

typedef struct PrivateHandles PrivateHandles;

/* On the calling thread. NULL if the bands' dataset must not be reopened. */
PrivateHandles *private_handles_open(const BandSet *set);

/* Raises nothing. After any error or warning it returns false, now and from then on. */
bool private_handles_read(PrivateHandles *handles, int lane, const HostBuffer *buffer);

/* Accepts NULL. */
void private_handles_close(PrivateHandles *handles);
