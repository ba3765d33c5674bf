#include "unit.h"

#include <stdlib.h>

#include "gdalplugin/support/window.h"

static void tiles_cover_the_area_once_and_follow_the_blocks(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (int trial = 0; trial < 500; trial++) {
        const Window area = {rand_r(&seed) % 300, rand_r(&seed) % 300, 1 + rand_r(&seed) % 400,
                             1 + rand_r(&seed) % 400};
        const int block_width = 1 + rand_r(&seed) % 64;
        const int block_height = 1 + rand_r(&seed) % 64;
        const size_t most = (size_t)(1 + rand_r(&seed) % 9000);
        const Tiling tiling = tiling_of_blocks(area, block_width, block_height, 5000, most);
        size_t covered = 0;
        for (int i = 0; i < tiling_count(&tiling); i++) {
            const Window tile = tiling_tile(&tiling, i);
            assert_false(window_is_empty(tile));
            assert_true(window_equal(window_intersection(tile, area), tile));
            assert_true(window_pixels(tile) <= most);
            assert_int_equal(tiling_index(&tiling, tile.x + tile.width - 1, tile.y), i);
            covered += window_pixels(tile);
        }
        assert_int_equal(covered, window_pixels(area));
        if ((size_t)block_width * (size_t)block_height <= most)
            assert_true(tiling.tile_width % block_width == 0 &&
                        tiling.tile_height % block_height == 0);
    }
}

static void the_largest_rasters_do_not_overflow(void **state)
{
    (void)state;
    const Window area = {0, 0, INT32_MAX, 3};
    const Tiling tiling = tiling_of_blocks(area, 256, 256, 1 << 20, 1 << 20);
    const Window last = tiling_tile(&tiling, tiling_count(&tiling) - 1);
    assert_int_equal(last.x + last.width, INT32_MAX);
    assert_int_equal(window_pixels(area), 3ULL * INT32_MAX);
}

static void halves_share_the_longer_side(void **state)
{
    (void)state;
    Window halves[2];
    window_halve((Window){10, 20, 3, 7}, halves);
    assert_true(window_equal(halves[0], (Window){10, 20, 3, 3}));
    assert_true(window_equal(halves[1], (Window){10, 23, 3, 4}));
    assert_true(window_equal(window_union(halves[0], halves[1]), (Window){10, 20, 3, 7}));
    assert_true(window_is_empty(window_intersection(halves[0], halves[1])));
}

static void every_half_float_survives_a_round_trip(void **state)
{
    (void)state;
    for (unsigned bits = 0; bits <= UINT16_MAX; bits++)
        if (!isnan(half_to_double((uint16_t)bits)))
            assert_int_equal(double_to_half(half_to_double((uint16_t)bits)), bits);
    assert_int_equal(double_to_half(1), 0x3c00);
    assert_int_equal(double_to_half(1 + 0x1p-11), 0x3c00); /* a tie goes to even */
    assert_int_equal(double_to_half(65520), 0x7c00);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_cover_the_area_once_and_follow_the_blocks),
        cmocka_unit_test(the_largest_rasters_do_not_overflow),
        cmocka_unit_test(halves_share_the_longer_side),
        cmocka_unit_test(every_half_float_survives_a_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
