"""The commands that are timed from file to file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    name: str
    command: str  # without its files
    source: str  # an input's name
    target: float | None = None  # the time of the faster stock run, over the plugin's
    threads_help: bool = True  # whether tuned stock beats stock as typed
    brief: bool = False  # so short that stock's runs are repeated too, and run alone
    levels: str = ""  # for gdaladdo, which works on a copy of the source
    first_release: int = 0


TILED = "-co TILED=YES"
DEFLATE = "-co COMPRESS=DEFLATE -co PREDICTOR=2"
CUBIC = "gdalwarp -r cubic -t_srs EPSG:3857"
LANCZOS = "gdalwarp -r lanczos -t_srs EPSG:3857"
DEM = f"gdalwarp -r bilinear -t_srs EPSG:32633 -tr 25 25 {TILED}"
WEB_COG = "gdal_translate -of COG -co TILING_SCHEME=GoogleMapsCompatible -co COMPRESS=JPEG"
ONE_TILE = "-ts 256 256 -te 1400000 6000000 1403000 6003000"

SCENE = Job("scene", f"{CUBIC} {TILED}", "scene.tif", 4.5)
TILE = Job("tile", f"{CUBIC} {TILED} {ONE_TILE}", "scene.tif", 0.95, threads_help=False, brief=True)
TENFOLD = Job("scene-x10", SCENE.command, "scene_x10.tif")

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
    Job("deflate", f"{CUBIC} {TILED} {DEFLATE}", "scene_z.tif", 3),
    Job("cog", f"{CUBIC} -of COG {DEFLATE}", "scene_z.tif", 4),
    Job("webcog", WEB_COG, "ortho.tif", 6),
    Job("mosaic", f"{LANCZOS} -dstalpha {TILED}", "mosaic", 4),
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
