/* Back-end memory that is kept only to save work, and gives way to memory that is needed. */
#pragma once

#include "gdalplugin/backend/backend.h"

typedef struct Cache {
    const Backend *backend;
    bool (*evict_one)(void *owner); /* on any thread; false if nothing can go */
    void *owner;
    struct Cache *next;
} Cache;

void cache_enrol(Cache *cache);

/* Afterwards no other thread is inside evict_one(). */
void cache_withdraw(Cache *cache);

/* Frees one entry of any job's cache on `backend`. False if there is none to free. */
bool caches_give_way(const Backend *backend);
