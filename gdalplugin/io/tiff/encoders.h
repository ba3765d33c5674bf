/* The encoders of one image, which the lanes share if one each would take too much memory. */
#pragma once

#include <pthread.h>

#include "gdalplugin/io/tiff/codec.h"
#include "gdalplugin/pipeline/lane.h"

typedef struct {
    pthread_mutex_t lock;
    Codec codec;
    Bytes pixels;
} Encoder;

typedef struct {
    BlockFormat format;
    int count;
    Encoder each[MAX_LANES];
} Encoders;

/* The struct must not move afterwards. */
void encoders_open(Encoders *encoders, const BlockFormat *format);

/* Waits until the lane has one to itself. */
Encoder *encoder_take(Encoders *encoders, const Lane *lane);
void encoder_give_back(Encoder *encoder);

/* Accepts a struct of zeros. */
void encoders_close(Encoders *encoders);
