#include "gdalplugin/backend/caches.h"

#include "gdalplugin/support/fork.h"

PROCESS_LOCK(lock)
static Cache *caches;

/* Their locks may be held by threads that the child does not have. */
static void forget_parents_caches(void)
{
    caches = NULL;
}
IN_FORKED_CHILD(forget_parents_caches)

void cache_enrol(Cache *cache)
{
    pthread_mutex_lock(&lock);
    cache->next = caches;
    caches = cache;
    pthread_mutex_unlock(&lock);
}

void cache_withdraw(Cache *cache)
{
    pthread_mutex_lock(&lock);
    Cache **link = &caches;
    while (*link && *link != cache)
        link = &(*link)->next;
    if (*link)
        *link = cache->next;
    pthread_mutex_unlock(&lock);
}

bool caches_give_way(const Backend *backend)
{
    pthread_mutex_lock(&lock);
    const Cache *cache = caches;
    while (cache && !(cache->backend == backend && cache->evict_one(cache->owner)))
        cache = cache->next;
    pthread_mutex_unlock(&lock);
    return cache != NULL;
}
