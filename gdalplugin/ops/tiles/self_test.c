#include "gdalplugin/ops/tiles/self_test.h"

#include "gdalplugin/gdal/algorithm.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/sample.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/support/system.h"

enum { WIDTH = 90, HEIGHT = 70, BANDS = 3 };

/* The margin makes some tiles blank. */
#define PLACED "-a_srs EPSG:3857 -srcwin -80 0 170 70"

static GDALDatasetH open_file(const char *name, unsigned flags)
{
    return gdal.GDALOpenEx(name, GDAL_OF_RASTER | GDAL_OF_INTERNAL | flags, NULL, NULL, NULL);
}

static bool copy_sample_to(const char *driver, const char *name, const char *const *options)
{
    GDALDatasetH sample = sample_open(GDT_Byte, WIDTH, HEIGHT, BANDS, false);
    GDALDatasetH placed = sample_translate(sample, PLACED " -a_nodata 0");
    GDALDatasetH copy = placed ? hooked_driver_create_copy(gdal.GDALGetDriverByName(driver), name,
                                                           placed, 0, (char **)options, NULL, NULL)
                               : NULL;
    sample_close(copy);
    sample_close(placed);
    sample_close(sample);
    return copy != NULL;
}

/* ---- Pyramids ---- */

static const char *const PYRAMIDS[] = {
    "--skip-blank -r bilinear",
    "--convention tms --no-alpha -r nearest",
};

static void note_files(const char *folder)
{
    char **names = gdal.VSIReadDirRecursive(folder);
    for (char **name = names; name && *name; name++) {
        char path[sizeof(SelfTestName) + 64];
        (void)snprintf(path, sizeof path, "%s/%s", folder, *name);
        if (!strstr(*name, ".png"))
            continue;
        GDALDatasetH tile = open_file(path, 0);
        self_test_note_samples(*name, PIXEL_U8, strlen(*name));
        self_test_note_dataset(tile);
        sample_close(tile);
    }
    gdal.CSLDestroy(names);
}

static void test_pyramid(int kind)
{
    const SelfTestName source = self_test_name("source.tif");
    const SelfTestName folder = self_test_name("tiles");
    char arguments[512];
    (void)snprintf(arguments, sizeof arguments,
                   "tile -j 1 --webviewer none --tile-size 64 --min-zoom 18 --max-zoom 20 %s %s %s",
                   PYRAMIDS[kind], source.text, folder.text);
    self_test_require("levels_from_device");
    if (!copy_sample_to("GTiff", source.text, NULL) || !algorithm_run("raster", arguments))
        self_test_fail();
    note_files(folder.text);
    gdal.VSIRmdirRecursive(folder.text);
    gdal.VSIUnlink(source.text);
}

static bool pyramids_are_trusted(void)
{
    static SelfTestVerdict verdicts[COUNT_OF(PYRAMIDS)];
    for (int i = 0; i < COUNT_OF(PYRAMIDS); i++)
        if (!self_test_passes(&verdicts[i], test_pyramid, i))
            return path_turn_off(PATH_TILE_PYRAMIDS, "it " FAILED_SELF_TEST);
    return true;
}

bool pyramids_pass_self_test(Graph *graph)
{
    return pyramids_are_trusted() || graph_refuse(graph, "a pyramid " FAILED_SELF_TEST);
}

/* ---- Tables ---- */

/* The first is copied and the second warped, into tiles that are not its blocks. */
static const struct {
    const char *driver, *file;
} TABLES[] = {{"GPKG", "table.gpkg"}, {"MBTiles", "table.mbtiles"}};

static void test_table(int kind)
{
    static const char *const options[] = {"TILE_FORMAT=PNG", "BLOCKSIZE=64", NULL};
    const SelfTestName name = self_test_name(TABLES[kind].file);
    self_test_require("tiles_by_driver");
    GDALDatasetH table = copy_sample_to(TABLES[kind].driver, name.text, options)
                             ? open_file(name.text, GDAL_OF_UPDATE)
                             : NULL;
    if (!table ||
        gdal.GDALBuildOverviews(table, "AVERAGE", 1, (int[]){2}, 0, NULL, NULL, NULL) != CE_None)
        self_test_fail();
    sample_close(table);
    table = open_file(name.text, 0);
    self_test_note_dataset(table);
    GDALRasterBandH level =
        table ? gdal.GDALGetOverview(gdal.GDALGetRasterBand(table, 1), 0) : NULL;
    self_test_note_dataset(level ? gdal.GDALGetBandDataset(level) : NULL);
    sample_close(table);
    gdal.VSIUnlink(name.text);
}

static bool tables_are_trusted(void)
{
    static SelfTestVerdict verdicts[COUNT_OF(TABLES)];
    for (int i = 0; i < COUNT_OF(TABLES); i++)
        if (gdal.GDALGetDriverByName(TABLES[i].driver) &&
            !self_test_passes(&verdicts[i], test_table, i))
            return path_turn_off(PATH_TILE_TABLES, "%s " FAILED_SELF_TEST, TABLES[i].driver);
    return true;
}

bool tables_pass_self_test(Offer *offer, Graph *graph)
{
    (void)offer;
    return tables_are_trusted() || graph_refuse(graph, "a table of tiles " FAILED_SELF_TEST);
}

void tiles_run_self_tests(void)
{
    if (gdal_has(OF_A_LATER_SERIES)) {
        path_turn_off(PATH_TILE_PYRAMIDS, "this series of GDAL is not known");
        path_turn_off(PATH_TILE_TABLES, "this series of GDAL is not known");
    } else if (gdal.GDALGetDriverByName("PNG")) {
        if (gdal_has(TILES_HAVE_A_COMMAND))
            pyramids_are_trusted();
        tables_are_trusted();
    }
}
