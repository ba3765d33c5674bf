/* Chooses the card that the process uses. */
#pragma once

#include <stdbool.h>

typedef struct {
    void *context; /* the primary one, which other users of CUDA, such as PyTorch, share */
    double double_rate;
    int multiprocessors;
    bool has_watchdog; /* it drives a display, and ends any launch that takes seconds */
} Card;

/* The device of the context that is current on this thread, or ANY_DEVICE. Starts nothing. */
int cuda_current_device(void);

/* Takes device `wanted`. For ANY_DEVICE it takes the first that works of: `current`, the cards
 * without a display, the others. Returns NULL, or why there is none. After cuInit. */
const char *cuda_card_take(int wanted, int current, Card *card);
