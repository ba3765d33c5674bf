/* Times RGB to grey on pixels that are already on the card, beside a copy on the card and a plain
 * loop on one core. Prints JSON.
 *
 *     resident_gray LIBGDAL PIXELS gpu|host
 */
#include "autotest/benchmark/resident.h"
#include "cuda/pixelfunc/pointwise.h"

static void gray_loop(const uint8_t *rgb, uint8_t *gray, size_t pixels)
{
    for (size_t i = 0; i < pixels; i++)
        gray[i] =
            (uint8_t)(rgb[3 * i] * 0.299 + rgb[3 * i + 1] * 0.587 + rgb[3 * i + 2] * 0.114 + 0.5);
}

/* With `copy_to`, times a copy of the RGB pixels instead of the kernel. The first is not timed. */
static double seconds_each(const GrayArgs *args, void *copy_to)
{
    const size_t bytes = 3 * args->pixels;
    double began = 0;
    for (int repeat = 0; repeat <= REPEATS; repeat++) {
        check(copy_to ? backend->copy_rows(queue, copy_to, bytes, args->rgb, bytes, bytes, 1)
                      : backend->launch(queue, &pixelfunc_gray, args,
                                        (Window){0, 0, (int)(args->pixels / GRAY_GROUP) + 1, 1}));
        if (repeat == 0 || repeat == REPEATS)
            check(backend->wait(queue));
        if (repeat == 0)
            began = seconds_now();
    }
    return (seconds_now() - began) / REPEATS;
}

int main(int count, char **arguments)
{
    check(count == 4 ? NULL : "usage: resident_gray LIBGDAL PIXELS gpu|host");
    start(arguments[1], strcmp(arguments[3], "gpu") == 0);
    const size_t pixels = strtoull(arguments[2], NULL, 10);
    uint8_t *rgb = calloc(pixels, 4);
    check(rgb ? NULL : "out of memory");
    uint8_t *by_loop = rgb + 3 * pixels;
    for (size_t i = 0; i < 4 * pixels; i++)
        rgb[i] = (uint8_t)(i * i * 2654435761U >> 17);
    const double began = seconds_now();
    gray_loop(rgb, by_loop, pixels);
    const double loop = seconds_now() - began;

    void *resident = allocate(3 * pixels);
    const GrayArgs args = {resident, allocate(pixels), pixels, {0.299, 0.587, 0.114}};
    check(backend->upload(queue, resident, rgb, 3 * pixels));
    const double kernel = seconds_each(&args, NULL);
    const double copy = seconds_each(&args, allocate(3 * pixels));

    uint8_t *by_kernel = rgb;
    check(backend->download(queue, by_kernel, args.gray, pixels));
    check(backend->wait(queue));
    check(memcmp(by_kernel, by_loop, pixels) == 0 ? NULL : "the kernel and the loop disagree");
    printf("{\"loop\": %g, \"kernel\": %g, \"copy\": %g}\n", loop, kernel, copy);
    free(rgb);
    return EXIT_SUCCESS;
}
