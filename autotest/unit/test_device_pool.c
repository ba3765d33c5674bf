/* The pool of device memory, on a driver whose memory is the host's. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "gdalplugin/backend/cuda_driver.h"
#include "gdalplugin/backend/device_pool.h"
#include "gdalplugin/support/system.h"

#define GRAIN ((size_t)256)

typedef struct {
    unsigned char *memory;
    size_t bytes;
} Held;

static int allocate_slab(void **memory, size_t bytes)
{
    return (*memory = aligned_alloc(GRAIN, bytes)) ? 0 : CUDA_OUT_OF_MEMORY;
}

static int free_slab(void *memory)
{
    free(memory);
    return 0;
}

static int set_up(void **state)
{
    cuda = (CudaDriver){.cuMemAlloc_v2 = allocate_slab, .cuMemFree_v2 = free_slab};
    return load_gdal(state);
}

static unsigned char *take(size_t bytes, size_t cap)
{
    void *memory = NULL;
    assert_null(device_pool_allocate(bytes, cap, &memory));
    assert_in_range(device_pool_bytes(), 0, cap);
    assert_int_equal((uintptr_t)memory % GRAIN, 0);
    return memory;
}

static void assert_all_is_released(void)
{
    device_pool_trim(0);
    assert_int_equal(device_pool_bytes(), 0);
}

static void check_and_release(Held *held, int mark)
{
    size_t same = 0;
    while (same < held->bytes && held->memory[same] == mark)
        same++;
    assert_int_equal(same, held->bytes);
    device_pool_release(held->memory);
    held->memory = NULL;
}

static void buffers_never_overlap_or_pass_the_cap(void **state)
{
    (void)state;
    enum { PLACES = 256 };
    Held held[PLACES] = {0};
    unsigned seed = 1;
    int refusals = 0;
    for (int step = 0; step < 20000; step++) {
        const int place = rand_r(&seed) % PLACES;
        Held *each = &held[place];
        if (each->memory) {
            check_and_release(each, place);
            continue;
        }
        each->bytes = 1 + (size_t)rand_r(&seed) % (GRAIN << rand_r(&seed) % 10);
        each->memory = take(each->bytes, 2 * MIB);
        if (each->memory)
            memset(each->memory, place, each->bytes);
        refusals += !each->memory;
    }
    assert_in_range(refusals, 1, 2000);
    for (int place = 0; place < PLACES; place++)
        if (held[place].memory)
            check_and_release(&held[place], place);
    assert_all_is_released();
}

/* Seeded steps in one slab, beside a map of its grains. */
static void a_buffer_takes_the_first_gap_that_fits(void **state)
{
    (void)state;
    enum { PLACES = 60, GRAINS = 4096 };
    const size_t cap = 16 * GRAIN * GRAINS;
    unsigned char *const slab = take(1, cap);
    bool is_used[GRAINS] = {true};
    Held held[PLACES] = {0};
    unsigned seed = 2;
    for (int step = 0; step < 20000 + PLACES; step++) {
        Held *each = &held[step < 20000 ? rand_r(&seed) % PLACES : step - 20000];
        if (each->memory) {
            memset(is_used + (size_t)(each->memory - slab) / GRAIN, false, each->bytes / GRAIN);
            device_pool_release(each->memory);
            each->memory = NULL;
        } else if (step < 20000) {
            const size_t grains = 1 + (size_t)rand_r(&seed) % 30;
            size_t first = 0;
            while (memchr(is_used + first, true, grains))
                first++;
            memset(is_used + first, true, grains);
            *each = (Held){take(grains * GRAIN, cap), grains * GRAIN};
            assert_ptr_equal(each->memory, slab + first * GRAIN);
        }
    }
    device_pool_release(slab);
    assert_all_is_released();
}

/* As the edge tiles of a mosaic's sources are. Visiting each would take many seconds. */
static void many_small_buffers_do_not_slow_the_next(void **state)
{
    (void)state;
    enum { COUNT = 100000 };
    static unsigned char *kept[COUNT];
    const clock_t began = clock();
    for (int i = 0; i < COUNT; i++) {
        kept[i] = take(1, 1024 * MIB);
        assert_non_null(kept[i]);
        device_pool_release(take(GRAIN * 3, 1024 * MIB));
    }
    for (int i = COUNT - 1; i >= 0; i--)
        device_pool_release(kept[i]);
    assert_in_range(clock() - began, 0, 5 * CLOCKS_PER_SEC);
    assert_all_is_released();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_never_overlap_or_pass_the_cap),
        cmocka_unit_test(a_buffer_takes_the_first_gap_that_fits),
        cmocka_unit_test(many_small_buffers_do_not_slow_the_next),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
