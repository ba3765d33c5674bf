"""Draws the steps of a case that makes web tiles: a pyramid of files, or a table in a database."""

# By the wrapper that moves the source there: for each scheme, the zoom whose tiles of 256 pixels
# have about the source's resolution.
PLACES = {
    "": {"WorldMercatorWGS84Quad": 12, "WorldCRS84Quad": 11, "CBMTILE": 13, "WebMercatorQuad": 12},
    "translate -a_srs EPSG:4326 -a_ullr -180 90 180 -90": {
        "WebMercatorQuad": 1,
        "WorldCRS84Quad": 0,
        "GoogleCRS84Quad": 1,
    },
    "translate -a_srs EPSG:3413 -a_ullr -3e6 3e6 3e6 -3e6": {
        "WebMercatorQuad": 1,
        "UPSArcticWGS84Quad": 3,
        "APSTILE": 3,
    },
    "translate -a_srs EPSG:32660 -a_ullr 6e5 1e5 9.9e5 -2e5": {"WebMercatorQuad": 1},
    "translate -a_srs EPSG:3857 -a_ullr 0 9783.93962050256 9783.93962050256 0": {
        "WebMercatorQuad": 12
    },
}
PYRAMID_METHODS = ["nearest", "bilinear", "cubic", "cubicspline", "lanczos", "average", "mode"]
WARPED_METHODS = ["rms", "min", "max", "med", "q1", "q3"]


def pyramid_options(draw, release, zooms):
    scheme = draw.choice(["WebMercatorQuad"] * 3 + ["raster", *zooms])
    size, deeper = draw.choice([(256, 0), (256, 0), (128, 1), (100, 1), (64, 2), (64, 2), (77, 2)])
    offset = deeper + draw.choice([-2, -1, 0, 0, 1])
    highest = 2 if scheme == "raster" else max(0, zooms[scheme] + offset)
    method = draw.choice(PYRAMID_METHODS * 3 + WARPED_METHODS)
    return [
        f"--tiling-scheme {scheme} --tile-size {size} --max-zoom {highest}",
        f"--min-zoom {max(0, highest - draw.randint(0, 4))}",
        f"-r {method}",
        *draw.some(
            (0.4, *(f"--overview-resampling {each}" for each in PYRAMID_METHODS)),
            (
                0.4,
                "--of JPEG",
                "--of JPEG --co QUALITY=50",
                "--of WEBP",
                "--of WEBP --co LOSSLESS=YES",
                "--co ZLEVEL=1",
                "--co ZLEVEL=9",
                "--co NBITS=4",
                "--of GTiff",
            ),
            (0.4, "--add-alpha", "--no-alpha", "--dst-nodata 0", "--dst-nodata 100"),
            (0.3, "--skip-blank"),
            (0.2, "--resume"),
            (0.2, "--convention tms"),
            (0.1, "--kml"),
            (
                0.5 * (method == "average"),
                "--excluded-values 0",
                "--nodata-values-pct-threshold 50",
            ),
            (0.1 * (scheme == "raster"), "--min-x 1", "--max-y 0", "--min-y 1 --max-x 1"),
            (0.3, "-j 1", "-j 3", *["-j 2 --parallel-method spawn"] * (release >= 312)),
            (0.8, "--webviewer none"),
        ),
    ]


def pyramid_steps(draw, release, zooms):
    """A second run finds some of the first one's tiles."""
    step = {"do": "tile", "target": "out", "options": pyramid_options(draw, release, zooms)}
    if draw.random() < 0.75:
        return [step]
    again = (
        step["options"][:2]
        + draw.choice([step["options"], pyramid_options(draw, release, zooms)])[2:]
    )
    return [step, {**step, "options": again, "removes": draw.randint(2, 5)}]


def table_steps(draw, source):
    driver = draw.choice(["GPKG", "MBTiles"])
    target = f"out.{driver.lower()}"
    making = [
        f"-of {driver}",
        *draw.some(
            (0.7, *(f"-co TILE_FORMAT={name}" for name in ("PNG", "JPEG", "JPEG", "WEBP", "PNG8"))),
            (0.2, "-co QUALITY=30", "-co ZLEVEL=1", "-co ZLEVEL=9"),
            (0.6, "-co BLOCKSIZE=64", "-co BLOCKSIZE=100", "-co BLOCKSIZE=128"),
            (0.3, "-co RESAMPLING=CUBIC", "-co RESAMPLING=NEAREST", "-co RESAMPLING=AVERAGE"),
            (0.15, "-co ZOOM_LEVEL_STRATEGY=UPPER", "-co ZOOM_LEVEL_STRATEGY=LOWER"),
            (
                0.4 * (driver == "GPKG"),
                "-co TILING_SCHEME=GoogleMapsCompatible",
                "-co TILING_SCHEME=InspireCRS84Quad",
            ),
        ),
    ]
    if draw.random() < 0.25:
        step = {"do": "warp", "options": draw.warp_options(source) + making}
    else:
        options = draw.translate_options(source, draw.random() < 0.3) * (draw.random() < 0.4)
        step = {"do": "translate", "options": options + making}
    overviews = [
        {**draw.overview_step(target, source), "external": False}
        for _ in range(draw.choice([0, 1, 1, 1, 2]))
    ]
    return [{**step, "target": target}, *overviews]


def tile_steps(draw, source, release):
    """May move the source."""
    place = draw.choice(["", "", "", *PLACES])
    if release >= 311 and draw.random() < 0.6:
        source["wrappers"] += [place] * bool(place)
        return pyramid_steps(draw, release, PLACES[place])
    source["wrappers"] += [place] * ("EPSG:4326" in place or "EPSG:3857" in place)
    return table_steps(draw, source)
