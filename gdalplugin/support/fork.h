/* State that outlives calls, in a program that forks: the child has only the forking thread. */
#pragma once

#include <pthread.h>

/* At file scope: runs `function` in the child of every fork. */
#define IN_FORKED_CHILD(function)                                                                  \
    __attribute__((constructor)) static void register_##function(void)                             \
    {                                                                                              \
        pthread_atfork(NULL, NULL, function);                                                      \
    }

/* At file scope: a mutex that the child finds free, whichever thread held it. */
#define PROCESS_LOCK(name)                                                                         \
    static pthread_mutex_t name = PTHREAD_MUTEX_INITIALIZER;                                       \
    static void renew_##name(void)                                                                 \
    {                                                                                              \
        pthread_mutex_init(&(name), NULL);                                                         \
    }                                                                                              \
    IN_FORKED_CHILD(renew_##name)
