#include "gdalplugin/backend/caches.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Cache *caches;

/* Their locks may be held by threads that the child does not have. */
static void forget_parents_caches(void)
{
    pthread_mutex_init(&lock, NULL);
    caches = NULL;
}

static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_parents_caches);
}

void cache_enrol(Cache *cache)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_fork);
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
