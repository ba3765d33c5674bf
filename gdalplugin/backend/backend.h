/* Where kernels run: on a CUDA device, or on the calling thread. Planners use it through lanes. */
#pragma once

#include "cuda/kernel.h"

/* An ordered queue of work, with a host buffer that the back end copies from quickly. */
typedef struct Queue Queue;

/* Each function that can fail returns NULL, or a description that lasts until the thread's next
 * call. Only wait() guarantees that earlier work on the queue has finished. */
typedef struct Backend {
    const char *name; /* the report's `ran` */
    bool (*is_starting)(void);
    const char *(*await_start)(void);

    /* A queue belongs to the thread that opened it. Opening does not wait for the start. */
    Queue *(*open_queue)(void);
    void (*close_queue)(Queue *queue);
    void *(*staging)(Queue *queue); /* STAGING_BYTES, or NULL if the back end has no use for it */

    /* Sets *memory to NULL, without an error, if `cap` leaves no room. */
    const char *(*allocate)(Queue *queue, size_t bytes, size_t cap, void **memory);
    void (*release)(void *memory, size_t bytes);
    void (*trim)(void); /* gives back idle memory */

    const char *(*upload)(Queue *queue, void *to, const void *from, size_t bytes);
    const char *(*download)(Queue *queue, void *to, const void *from, size_t bytes);
    const char *(*copy_rows)(Queue *queue, void *to, size_t to_pitch, const void *from,
                             size_t from_pitch, size_t row_bytes, size_t rows);
    const char *(*fill)(Queue *queue, void *to, unsigned char value, size_t bytes);
    const char *(*launch)(Queue *queue, Kernel *kernel, const void *args, Window items);
    const char *(*wait)(Queue *queue);
} Backend;

enum { STAGING_BYTES = 4 << 20, ANY_DEVICE = -1 };

extern Backend host_backend;
extern Backend cuda_backend;

/* NULL if CUDA runs or may yet start; otherwise why it cannot. Starts nothing. */
const char *cuda_unavailable(void);

/* The queue's stream, with the context current, for a library to queue work on. NULL on failure. */
void *cuda_stream_of(Queue *queue);

/* Whether CUDA ran, and its context has since been reset or spoilt by a fault. That is final. */
bool cuda_is_lost(void);

/* Call while the process has one thread, and only if nothing else in it will use CUDA. */
void cuda_prefer_quick_start(void);

/* Undoes that, for a job whose long launches must run side by side. Before cuda_start(). */
void cuda_prefer_overlap(void);

/* Begins CUDA's start in the background, once. The process then keeps its device. For ANY_DEVICE,
 * that of the calling thread's current context comes first. */
void cuda_start(int device);

bool cuda_was_started(void);

/* Double-precision operations a second: the card's once CUDA runs, before that a guess. */
double cuda_double_rate(void);

/* The same for one multiprocessor. Until CUDA runs, it is taken to be no limit. */
double cuda_multiprocessor_rate(void);

/* Whether the card drives a display. False until CUDA runs. */
bool cuda_has_watchdog(void);
