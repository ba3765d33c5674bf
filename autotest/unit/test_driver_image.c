/* Tiles through GDAL's drivers. */
#include "unit.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/io/tiles/driver_image.h"

enum { SIDE = 8, THREADS = 4, STEP_MICROSECONDS = 10000 };

#define INTERPOSED __attribute__((visibility("default")))

/* The JPEG driver calls this while it makes its list of options: threads finish that in turn. */
INTERPOSED void *jpeg_std_error(void *manager);
void *jpeg_std_error(void *manager)
{
    static atomic_uint calls;
    usleep(++calls * STEP_MICROSECONDS);
    return ((void *(*)(void *))gdal_symbol("jpeg_std_error"))(manager);
}

/* Each then holds its list until the others have theirs. */
INTERPOSED CPLXMLNode *CPLParseXMLString(const char *pszString)
{
    usleep(THREADS * STEP_MICROSECONDS);
    return ((CPLXMLNode * (*)(const char *)) gdal_symbol("CPLParseXMLString"))(pszString);
}

/* Returns the image's memory. */
static void *encode(void *format)
{
    uint8_t samples[SIDE * SIDE] = {0};
    const Window tile = {0, 0, SIDE, SIDE};
    const HostBuffer pixels = host_buffer_packed(samples, tile, 1, PIXEL_U8);
    return driver_image(format, &pixels, tile).data;
}

static void test_lanes_share_the_first_use_of_the_jpeg_driver(void **state)
{
    (void)state;
    hooks_install();
    char *options[] = {"QUALITY=75", NULL};
    TileFormat format = {.driver = "JPEG", .options = options, .bands = 3};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, encode, &format), 0);
    int images = 0;
    for (int i = 0; i < THREADS; i++) {
        void *image = NULL;
        pthread_join(threads[i], &image);
        images += image != NULL;
        free(image);
    }
    assert_int_equal(images, THREADS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lanes_share_the_first_use_of_the_jpeg_driver),
    };
    return cmocka_run_group_tests(tests, load_gdal, NULL);
}
