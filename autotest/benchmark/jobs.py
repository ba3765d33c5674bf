"""The commands that are timed from file to file."""

from dataclasses import dataclass, replace

from osgeo import gdal


@dataclass(frozen=True)
class Job:
    name: str
    command: str  # its files go at the end, unless it has places for them
    source: str  # an input's name
    target: float | None = None  # the time of the faster stock run, over the plugin's
    threads_help: bool = True  # whether tuned stock beats stock as typed
    brief: bool = False  # so short that stock's runs are repeated too, and run alone
    levels: str = ""  # for gdaladdo, which works on a copy of the source
    first_release: int = 0
    driver: str = "GTiff"  # one that it needs
    ending: str = ".tif"  # of the output
    cores: int = 0  # to which both sides are held

    def is_available(self) -> bool:
        is_recent = self.first_release <= int(gdal.VersionInfo())
        return is_recent and bool(gdal.GetDriverByName(self.driver))


TILED = "-co TILED=YES"
DEFLATE = "-co COMPRESS=DEFLATE -co PREDICTOR=2"
CUBIC = "gdalwarp -r cubic -t_srs EPSG:3857"
LANCZOS = "gdalwarp -r lanczos -t_srs EPSG:3857"
DEM = f"gdalwarp -r bilinear -t_srs EPSG:32633 -tr 25 25 {TILED}"
WEB_COG = "gdal_translate -of COG -co TILING_SCHEME=GoogleMapsCompatible -co COMPRESS=JPEG"
COG = "gdal_translate -of COG"
STRETCH = "-b 3 -b 2 -b 1 -scale 1500 4500 0 255 -exponent 0.7 -ot Byte"
PIPELINE = (
    "gdal raster pipeline read {source} ! reproject -r cubic --dst-crs EPSG:3857"
    " ! scale --src-min 1500 --src-max 4500 --dst-min 0 --dst-max 255 --ot Byte"
    " ! write --of COG --co COMPRESS=DEFLATE {output}"
)
CUTLINE = "-cutline {folder}/border.json -crop_to_cutline -dstalpha"
TILES = "gdal raster tile --min-zoom 12 --max-zoom 18"
COARSE_TILES = "gdal raster tile --min-zoom 7 --max-zoom 13"
MBTILES = "gdal_translate -of MBTILES -co TILE_FORMAT=JPEG"
ONE_TILE = "-ts 256 256 -te 1400000 6000000 1403000 6003000"

SCENE = Job("scene", f"{CUBIC} {TILED}", "scene.tif", 4.5)
TILE = Job("tile", f"{CUBIC} {TILED} {ONE_TILE}", "scene.tif", 0.95, threads_help=False, brief=True)
MOSAIC = Job("mosaic", f"{LANCZOS} -dstalpha {TILED}", "mosaic", 18)
PYRAMID = Job("tiles", TILES, "photo.tif", 8, first_release=3110000, driver="PNG", ending=".tiles")

JOBS = [
    SCENE,
    Job("ortho", f"{LANCZOS} {TILED}", "ortho.tif", 7),
    Job("dem", DEM, "dem.tif", 2),
    Job("shrink", f"{LANCZOS} -tr 60 60 {TILED}", "scene.tif", 9),
    Job("mode", f"gdalwarp -r mode -t_srs EPSG:3035 -tr 40 40 {TILED}", "classes.tif", 8),
    Job("resize", f"gdal_translate -r lanczos -outsize 50% 50% {TILED}", "ortho.tif", 10, False),
    Job(
        "resize-nodata", f"gdal_translate -r cubic -outsize 60% 60% {TILED}", "scene.tif", 7, False
    ),
    Job("overviews", "gdaladdo -r cubic", "scene.tif", 3, levels="2 4 8 16 32"),
    Job("stock-evi", f"gdal_translate {TILED}", "evi.vrt", 10, False, first_release=3110000),
    Job("stock-blur", f"gdal_translate {TILED}", "blur.vrt", 80, False),
    Job("exact", f"{DEM} -et 0", "dem.tif", 7),
    Job("plain", "gdalwarp -t_srs EPSG:3857", "scene_z.tif", 4),
    Job("strips", "gdalwarp -r bilinear -t_srs EPSG:4326 -co COMPRESS=LZW", "photo_lzw.tif", 2),
    Job("cutline", f"{CUBIC} {CUTLINE} {TILED} -co COMPRESS=DEFLATE", "photo.tif", 5),
    Job("cube", "gdalwarp -r bilinear -tr 0.125 0.125 -co INTERLEAVE=BAND", "cube.tif", 14),
    MOSAIC,
    Job("stretch", f"gdal_translate {STRETCH} {TILED} {DEFLATE}", "scene_z.tif", 10),
    Job("pipeline", PIPELINE, "scene_z.tif", 20, False, first_release=3110000),
    Job("recompress", f"gdal_translate {TILED} {DEFLATE}", "scene.tif", 2.5),
    Job("deflate", f"{CUBIC} {TILED} {DEFLATE}", "scene_z.tif", 8),
    Job("deflate-4", f"{CUBIC} {TILED} {DEFLATE}", "scene_z.tif", 12, cores=4),
    Job("cog", f"{CUBIC} -of COG {DEFLATE}", "scene_z.tif", 11),
    Job("webcog", WEB_COG, "ortho.tif", 15),
    Job("cog-lzw", COG, "scene_z.tif", 5),
    Job("cog-lzw-4", COG, "scene_z.tif", 7, cores=4),
    Job("cog-dem", f"{COG} -co COMPRESS=DEFLATE -co PREDICTOR=YES", "dem.tif", 4),
    Job("cog-zstd", f"{COG} -co COMPRESS=ZSTD -co PREDICTOR=YES", "scene.tif", 6),
    Job("cog-jpeg", f"{COG} -co COMPRESS=JPEG", "ortho.tif", 5),
    Job("cog-mosaic", f"{COG} {DEFLATE}", "parts.vrt", 8),
    Job("warp-mosaic", f"{CUBIC} {TILED} {DEFLATE}", "parts.vrt", 5),
    Job("overviews-z", "gdaladdo -r average", "scene_z.tif", 6, levels="2 4 8 16 32"),
    Job("sentinel", f"{CUBIC} -of COG {DEFLATE}", "bands.vrt", 8, driver="JP2OpenJPEG"),
    PYRAMID,
    replace(PYRAMID, name="tiles-band", command=COARSE_TILES, source="band.tif", target=None),
    replace(
        PYRAMID,
        name="tiles-classes",
        command=f"{COARSE_TILES} -r nearest",
        source="classes.tif",
        target=None,
    ),
    Job("mbtiles", MBTILES, "photo.tif", 6, driver="MBTiles", ending=".mbtiles"),
    Job(
        "mbtiles-addo",
        "gdaladdo -r average",
        "photo.mbtiles",
        levels="2 4 8 16 32",
        driver="MBTiles",
        ending=".mbtiles",
    ),
    Job("thumb", f"{CUBIC} -ts 64 64", "scene.tif", 5),
    Job("thumb-mode", "gdalwarp -r mode -t_srs EPSG:3857 -ts 128 128", "scene.tif", 0.95),
    TILE,
]

# Each series runs from far below the size at which the GPU pays to above it.
SWEEP = [
    Job(f"{name}-{size}", command, f"scene_{size}.tif", threads_help=False, brief=True)
    for name, command, sizes in [
        ("cubic", CUBIC, (256, 512, 1024, 2048)),
        ("near", "gdalwarp -r near -t_srs EPSG:3857", (256, 1024, 2048, 4096)),
        ("halve", "gdal_translate -r cubic -outsize 50% 50%", (256, 1024, 2048, 4096)),
    ]
    for size in sizes
]

# Each with an input of ten times the pixels, or ten times the files.
BY_NAME = {job.name: job for job in JOBS}
TENFOLD = [
    (SCENE, "scene_x10.tif"),
    (replace(BY_NAME["stretch"], source="scene.tif"), "scene_x10.tif"),
    (replace(MOSAIC, source="chips"), "chips_x10"),
    (Job("cog", f"{CUBIC} -of COG {DEFLATE} -co BIGTIFF=YES", "scene.tif"), "scene_x10.tif"),
    (replace(BY_NAME["cog-mosaic"], source="chips.vrt"), "chips_x10.vrt"),
]
TENFOLD_TILES = [(BY_NAME[name], "photo_x10.tif") for name in ("tiles", "mbtiles")]
