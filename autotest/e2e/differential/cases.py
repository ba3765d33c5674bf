"""Draws a case: a few sources, and steps that work on them. A case is plain JSON."""

import random

from osgeo import gdal
from sources import NORTH, SPECKS, WEST, source_name
from tile_cases import tile_steps

RELEASE = int(gdal.VersionInfo()) // 10000  # 306 for 3.6
FAMILIES = ["warp"] * 4 + ["translate"] * 3 + ["overviews"] * 2 + ["calls", "update", "mosaic"]
FAMILIES += ["copy", "chain"] * 3 + ["cog", "tiles"] * 2 + ["levels"]
TYPES = ["Byte"] * 7 + ["UInt16", "Int16", "Float32"] * 2 + ["Int32", "UInt32", "Float64"]
TYPES += (
    ["Int64", "CInt16", "CFloat32"] + ["Int8"] * (RELEASE >= 307) + ["Float16"] * (RELEASE >= 311)
)
WARP_METHODS = [
    "near",
    "bilinear",
    "cubic",
    "cubicspline",
    "lanczos",
    "average",
    "rms",
    "mode",
    "min",
    "max",
    "med",
    "q1",
    "q3",
]
READ_METHODS = ["bilinear", "cubic", "cubicspline", "lanczos", "average", "rms", "mode"]
LEVEL_METHODS = [*READ_METHODS, "nearest", "gauss"]

# Added to each source of a VRT.
EDITS = [
    "<LUT>0:10,90.5:200,180:20,9000:255</LUT>",
    "<LUT>-5:300.25,100:-7</LUT><NODATA>100</NODATA>",
    "<UseMaskBand>true</UseMaskBand>",
    "<NODATA>0</NODATA>",
    "<ScaleOffset>0.5</ScaleOffset><ScaleRatio>1.37</ScaleRatio><NODATA>127</NODATA>",
]


class Draw(random.Random):
    def some(self, *options):
        """Each option is (probability, text, ...): with that probability, one of its texts."""
        return [self.choice(texts) for chance, *texts in options if self.random() < chance]

    def side(self):
        return self.choice(
            [self.randint(1, 20), 64, 256, 257, *(self.randint(30, 420) for _ in range(7))]
        )

    def codec(self, kind, bands):
        codecs = [
            "NONE",
            "NONE",
            "DEFLATE",
            "DEFLATE",
            "LZW",
            "ZSTD",
            "PACKBITS",
            "LERC",
            "LERC_DEFLATE",
        ]
        if kind == "Byte":
            codecs += ["JPEG"] * 2 + ["WEBP"] * (bands in (3, 4))
        return self.choice(codecs)

    def tiff_options(self, kind, bands, tiled=0.55):
        codec = self.codec(kind, bands)
        options = [f"COMPRESS={codec}"]
        if self.random() < tiled:
            sides = [16, 32, 64, 128, 256]
            options += [
                f"TILED=YES BLOCKXSIZE={self.choice(sides)} BLOCKYSIZE={self.choice(sides)}"
            ]
        else:
            options += self.some(
                (0.5, "BLOCKYSIZE=16", "BLOCKYSIZE=48", "BLOCKYSIZE=9999", "BLOCKYSIZE=1")
            )
        return options + self.some(
            (0.35, "INTERLEAVE=BAND", "INTERLEAVE=PIXEL"),
            (0.15, "BIGTIFF=YES"),
            (0.25, "SPARSE_OK=YES"),
            (0.03, "ENDIANNESS=BIG"),
            (0.04, "PROFILE=BASELINE", "PROFILE=GeoTIFF"),
            (0.02, "DISCARD_LSB=2"),
            (0.08, "NUM_THREADS=3"),
            (0.05, "PHOTOMETRIC=MINISWHITE", "PHOTOMETRIC=MINISBLACK"),
            (0.15 * (bands == 4 and kind == "Byte"), "PHOTOMETRIC=CMYK", "ALPHA=PREMULTIPLIED"),
            (0.1 * (kind == "Byte" and RELEASE < 307), "PIXELTYPE=SIGNEDBYTE"),
            (0.06 * (kind == "Byte"), "NBITS=1", "NBITS=4", "NBITS=7"),
            (0.15 * (kind == "UInt16"), "NBITS=12"),
            (0.1 * (kind == "Float32"), "NBITS=16"),
            (
                0.4 * (codec in ("DEFLATE", "LZW", "ZSTD")),
                "PREDICTOR=2",
                f"PREDICTOR={2 + (kind[0] == 'F')}",
            ),
            (0.3 * (codec == "DEFLATE"), "ZLEVEL=1", "ZLEVEL=9"),
            (0.3 * (codec == "ZSTD"), "ZSTD_LEVEL=1"),
            (0.6 * (codec == "JPEG" and bands == 3), "PHOTOMETRIC=YCBCR"),
            (
                0.5 * (codec == "JPEG"),
                "JPEG_QUALITY=40",
                "JPEG_QUALITY=95",
                "JPEGTABLESMODE=0",
                "JPEGTABLESMODE=3",
            ),
            (0.6 * (codec == "WEBP"), "WEBP_LOSSLESS=YES", "WEBP_LEVEL=30"),
            (0.5 * codec.startswith("LERC"), "MAX_Z_ERROR=1.5"),
        )

    def cog_options(self, kind, bands):
        codec = self.codec(kind, bands)
        return [
            f"COMPRESS={codec}",
            f"BLOCKSIZE={self.choice([64, 128, 128, 256])}",
            *self.some(
                (0.5, *(f"RESAMPLING={method}" for method in READ_METHODS)),
                (0.2, "OVERVIEW_RESAMPLING=average", "WARP_RESAMPLING=cubic"),
                (0.3 * (codec in ("DEFLATE", "LZW", "ZSTD")), "PREDICTOR=YES", "LEVEL=3"),
                (0.4 * (codec in ("JPEG", "WEBP")), "QUALITY=50", "QUALITY=100"),
                (0.2, f"OVERVIEW_COMPRESS={self.codec(kind, bands)}"),
                (0.1, "OVERVIEW_QUALITY=30", "OVERVIEW_PREDICTOR=YES"),
                (
                    0.2,
                    "OVERVIEWS=IGNORE_EXISTING",
                    "OVERVIEWS=NONE",
                    "OVERVIEW_COUNT=1",
                    "OVERVIEW_COUNT=4",
                ),
                (0.25, "SPARSE_OK=YES"),
                (0.15, "BIGTIFF=YES"),
                (0.1, "NUM_THREADS=3"),
                (0.15, "TILING_SCHEME=GoogleMapsCompatible", "TARGET_SRS=EPSG:4326"),
                (0.1, "ADD_ALPHA=NO", "ALIGNED_LEVELS=2"),
                (0.1 * (RELEASE >= 308), "STATISTICS=YES"),
                (0.3 * (RELEASE >= 311), "INTERLEAVE=BAND", "INTERLEAVE=TILE"),
            ),
        ]

    def output(self, source, copies, driver=None):
        """A file name, and the options that make it."""
        kind, bands = source["type"], source["bands"]
        driver = driver or self.choice(["GTiff"] * 9 + ["COG"] * 4 + ["other"] * 2)
        if driver == "other":
            driver = self.choice(["VRT", "VRT", "HFA", "ENVI", "PNG", "JPEG", "GPKG"])
            return f"out.{ {'HFA': 'img', 'ENVI': 'dat'}.get(driver, driver.lower()) }", [
                f"-of {driver}"
            ]
        options = (self.cog_options if driver == "COG" else self.tiff_options)(kind, bands)
        if driver == "GTiff":
            options += self.some(
                (0.15 * copies, "COPY_SRC_OVERVIEWS=YES"), (0.04, "APPEND_SUBDATASET=YES")
            )
        flags = [" ".join(f"-co {word}" for word in option.split()) for option in options]
        return "out.tif", [f"-of {driver}", *flags]

    def source(self, like=None):
        kind = like["type"] if like else self.choice(TYPES)
        bands = like["bands"] if like else self.choice([1, 1, 1, 2, 3, 3, 3, 4, 4, 7])
        return {
            "type": kind,
            "bands": bands,
            "size": [self.side(), self.side()],
            "shift": [self.randint(-100, 150), self.randint(-100, 150)] if like else [0, 0],
            "seed": self.randrange(1000),
            "options": self.tiff_options(kind, bands),
            "traits": self.some(
                (0.4, "nodata 0", "nodata 100", "nodata nan" if kind[0] == "F" else "nodata 127"),
                (0.04, "nodata -9999", "nodata 100.6"),
                (0.04, "sidecar_nodata 33", "sidecar_nodata 0"),
                (0.3 * ("Float" in kind), *(f"specks {name}" for name in SPECKS)),
                (0.6 * (bands in (2, 4)), "alpha"),
                (0.15, "mask YES", "mask NO"),
                (0.15 * (bands == 1 and kind == "Byte"), "palette"),
                (0.1, "scale"),
                (0.03, "nodata_values"),
                (0.25, "overviews internal", "overviews external"),
            ),
            "wrappers": [self.wrapper(bands) for _ in range(self.choice([0, 0, 0, 0, 1, 1, 2, 3]))],
        }

    def scaling(self):
        ends = [round(self.uniform(-50, self.choice([300, 20000])), 2) for _ in range(2)]
        target = self.choice(["0 255", "1 255", "255 0", "0 1", "-40000 70000"])
        return " ".join([
            f"-scale {min(ends)} {max(ends) + 1} {target}",
            *self.some((0.4, "-exponent 0.7", "-exponent 2"), (0.6, "-ot Byte", "-ot Float32")),
        ])  # fmt: skip

    def wrapper(self, bands):
        return self.choice([
            "mosaic",
            "mosaic -tr 41 41 -r bilinear",
            "mosaic -srcnodata 100 -vrtnodata 7",
            "translate",
            "translate -srcwin -5 3 150 170",
            "translate -srcwin 2.5 3.25 90.5 70",
            "translate -scale 0 255 10 200",
            "translate " + self.scaling(),
            "translate -ot " + self.choice(TYPES),
            "mosaic -addalpha",
            "mosaic -srcnodata 0 -vrtnodata 9 -hidenodata",
            "edit " + self.choice(EDITS),
            "translate -a_nodata 50",
            "translate -mask 1",
            "translate -ot Float32 -unscale",
            "translate " + " ".join(f"-b {band}" for band in range(bands, 0, -1)),
            f"translate -outsize 70% 130% -r {self.choice(READ_METHODS)}",
            f"warp -t_srs EPSG:4326 -r {self.choice(WARP_METHODS)}",
        ])  # fmt: skip

    def warp_options(self, source, updates=False):
        bands = source["bands"]
        box = f"{WEST + self.randint(-3000, 900)} {NORTH - self.randint(2000, 12000)}"
        box += f" {WEST + self.randint(2000, 12000)} {NORTH + self.randint(-900, 3000)}"
        shape = self.some(
            (0.6, "-t_srs EPSG:4326", "-t_srs EPSG:3857", "-t_srs EPSG:32612"),
            (0.3, f"-te_srs EPSG:32611 -te {box}"),
            (
                0.6,
                f"-ts {self.side()} {self.side()}",
                f"-ts {self.side()} {self.side()}",
                "-ts 600 500",
            ),
            (0.15, *(f"-ot {kind}" for kind in TYPES)),
        )
        return [
            f"-r {self.choice(WARP_METHODS)}",
            *([] if updates else shape),
            *self.some(
                (0.25, "-dstnodata 0", "-dstnodata 100", "-dstnodata None", "-dstnodata 255"),
                (0.12, "-srcnodata 100", "-srcnodata None", "-srcnodata 0"),
                (0.2, "-dstalpha"),
                (0.05, "-nosrcalpha", "-srcalpha"),
                (0.08, "-wt Float32", "-wt Float64", "-wt Int16", "-wt Byte"),
                (0.15, "-et 0", "-et 2"),
                (0.3, "-wm 0.15", "-wm 0.5"),
                (0.12, "-multi"),
                (0.12, "-ovr NONE", "-ovr 0", "-ovr AUTO-1"),
                (
                    0.12,
                    "-cutline cut.json",
                    "-cutline cut.json -cblend 3",
                    "-cutline cut.json -crop_to_cutline",
                ),
                (
                    0.12 * (RELEASE >= 307),
                    f"-srcband {bands}",
                    "-srcband 1 -srcband 1",
                    f"-srcband 1 -dstband {bands}",
                ),
                (0.12, "-wo INIT_DEST=7", "-wo INIT_DEST=NO_DATA", "-wo INIT_DEST="),
                (0.12, "-wo SKIP_NOSOURCE=YES", "-wo SKIP_NOSOURCE=NO"),
                (
                    0.1,
                    "-wo UNIFIED_SRC_NODATA=YES",
                    "-wo UNIFIED_SRC_NODATA=NO",
                    "-wo UNIFIED_SRC_NODATA=PARTIAL",
                ),
                (0.1, "-wo OPTIMIZE_SIZE=YES", "-wo WRITE_FLUSH=YES", "-wo STREAMABLE_OUTPUT=YES"),
                (
                    0.1,
                    "-wo SOURCE_EXTRA=5",
                    "-wo SAMPLE_GRID=YES",
                    "-wo SAMPLE_STEPS=5",
                    "-wo XSCALE=0.5",
                ),
                (
                    0.06,
                    "-wo SRC_ALPHA_MAX=100",
                    "-wo DST_ALPHA_MAX=100",
                    "-wo CUTLINE_ALL_TOUCHED=YES",
                ),
                (0.08, "-wo NUM_THREADS=3"),
                (0.04, "-oo OVERVIEW_LEVEL=0", "-oo NUM_THREADS=2"),
            ),
        ]

    def translate_options(self, source, resamples=True):
        bands = source["bands"]
        size = self.choice(
            [f"{self.side()} {self.side()}", "50% 50%", "33% 0", "150% 120%", "100% 100%"]
        )
        return [
            *[f"-r {self.choice(READ_METHODS)}", f"-outsize {size}"] * resamples,
            *self.some(
                (
                    0.25,
                    "-srcwin 3 5 100 90",
                    "-srcwin -10 -7 300 200",
                    "-srcwin 0.5 1.25 60.5 70.75",
                ),
                (0.2, f"-b {bands}", f"-b {bands} -b 1 -b 1", "-b 1 -b mask"),
                (0.1, "-mask 1", "-mask none", "-mask mask,1"),
                (0.2, *(f"-ot {kind}" for kind in TYPES)),
                (
                    0.12 if resamples else 0.5,
                    self.scaling(),
                    self.scaling(),
                    "-scale",
                    "-scale 0 200 255 0",
                    "-scale 0 255 0 255 -exponent 0.5",
                    "-unscale",
                ),
                (0.15, "-a_nodata 0", "-a_nodata none", "-a_nodata 100"),
                (0.5 * ("palette" in source["traits"]), "-expand rgb", "-expand rgba"),
                (0.1, "-ovr NONE", "-ovr 0"),
                (0.05, "-stats"),
                (0.05, "-a_scale 2 -a_offset 1", "-mo A=B"),
            ),
        ]

    def pipeline_steps(self, source):
        """For `gdal raster pipeline`, which makes each step's VRT in memory."""
        method = self.choice(READ_METHODS[:5])
        box = f"{WEST + self.randint(-900, 900)},{NORTH - self.randint(2000, 9000)}"
        box += f",{WEST + self.randint(2000, 9000)},{NORTH + self.randint(-900, 900)}"
        return self.sample([
            f"reproject -r {self.choice(WARP_METHODS)} --dst-crs EPSG:3857",
            f"reproject -r {method} --size {self.side()},{self.side()} --dst-nodata 0",
            f"resize -r {method} --size {self.side()},{self.side()}",
            f"scale --src-min 30 --src-max {self.randint(99, 9000)} --dst-min 0 --dst-max 255",
            "scale --src-min 0 --src-max 300 --dst-min 1 --dst-max 255 --exponent 0.7 --ot Byte",
            f"select --band {source['bands']},1",
            f"set-type --ot {self.choice(TYPES)}",
            f"clip --bbox-crs EPSG:32611 --bbox {box} --allow-bbox-outside-source",
            "unscale",
        ], self.randint(1, 3))  # fmt: skip

    def chain_step(self, source, target, making):
        """Joins all sources in a VRT, and takes that through further steps."""
        step = {"target": target, "joins": self.some(
            (0.3, "-srcnodata 0", "-srcnodata 100 -vrtnodata 7"),
            (0.15, "-addalpha", "-separate", "-hidenodata"),
            (0.1, "-tr 45 45 -r cubic", "-tr 20 20 -r average"),
            (0.15, "-b 1", f"-b {max(source['bands'] - 1, 1)} -b 1"),
        )}  # fmt: skip
        step["in_memory"] = self.random() < 0.4
        if RELEASE >= 311 and self.random() < 0.4:
            writing = [
                option.replace("-co ", "--co ").replace("-of ", "--of ") for option in making
            ]
            steps = [f"! {each}" for each in self.pipeline_steps(source)]
            return {**step, "do": "pipeline", "stages": steps, "options": writing}
        step["wrappers"] = [self.wrapper(source["bands"]) for _ in range(self.randint(0, 2))]
        if self.random() < 0.4:
            return {**step, "do": "warp", "options": self.warp_options(source) + making}
        options = self.translate_options(source, resamples=self.random() < 0.25)
        return {**step, "do": "translate", "options": options + making}

    def overview_step(self, target, source):
        codec = self.codec(source["type"], source["bands"])
        return {
            "do": "overviews",
            "target": target,
            "method": self.choice(LEVEL_METHODS),
            "factors": self.choice(
                [[2], [2, 4], [2, 4, 8, 16], [3], [3, 7], [4, 2], [2, 2], [5, 64], [2, 1024]]
            ),
            "external": self.random() < 0.4,
            "config": self.some(
                (0.4, f"COMPRESS_OVERVIEW={codec}"),
                (0.15, "INTERLEAVE_OVERVIEW=BAND", "INTERLEAVE_OVERVIEW=PIXEL"),
                (0.15, "PREDICTOR_OVERVIEW=2", "JPEG_QUALITY_OVERVIEW=30", "ZLEVEL_OVERVIEW=1"),
                (0.3 * (codec == "JPEG" and source["bands"] == 3), "PHOTOMETRIC_OVERVIEW=YCBCR"),
                (0.15, "SPARSE_OK_OVERVIEW=YES", "BIGTIFF_OVERVIEW=YES"),
                (0.3, "GDAL_TIFF_OVR_BLOCKSIZE=64", "GDAL_TIFF_OVR_BLOCKSIZE=256"),
                (
                    0.1,
                    "GDAL_OVR_PROPAGATE_NODATA=YES",
                    "GDAL_OVR_CHUNKYSIZE=16",
                    "GDAL_OVR_CHUNK_MAX_SIZE=20000",
                ),
                (0.04, "USE_RRD=YES"),
            ),
        }

    def call(self, source):
        """One call on a dataset that stays open for update."""
        window = [round(self.uniform(0, 0.5), 2) for _ in range(2)]
        window += [self.choice([0.5, round(self.uniform(0.05, 0.5), 2)]) for _ in range(2)]
        window = self.choice([window, window, [0, 0, 1, 1]])
        band = self.choice([0, self.randint(1, source["bands"])])
        return self.choice([
            ["write", window, band, self.choice([0, 100, 77])],
            ["write", window, band, self.choice([0, 100, 77])],
            ["read", window, band, self.choice(READ_METHODS), self.side(), self.side()],
            ["peek", window, band],
            ["warp_into", self.choice(WARP_METHODS)],
            ["reproject_into", self.choice(["Bilinear", "Cubic", "Average"])],
            ["warp_from", self.choice(WARP_METHODS)],
            ["overviews", self.choice(LEVEL_METHODS), self.choice([[2], [2, 4], [3], []])],
            ["regenerate", self.choice(LEVEL_METHODS), band or 1],
            self.choice([["flush"], ["describe"], ["mask"], ["cog"], ["levels"]]),
        ])  # fmt: skip

    def tile_case(self):
        kind = self.choice(["Byte"] * 4 + ["UInt16"])
        source = self.source({"type": kind, "bands": self.choice([1, 1, 2, 3, 3, 3, 4, 4])})
        steps = tile_steps(self, source, RELEASE)
        return {"sources": [source], "steps": steps, "config": self.config()}

    def levels_case(self):
        """A COG by the GeoTIFF driver, of a source that has overviews."""
        source = self.source()
        options = self.tiff_options(source["type"], source["bands"], tiled=1)
        making = [f"-co {word}" for option in options for word in option.split()]
        changes = self.translate_options(source, resamples=False) if self.random() < 0.4 else []
        copy = {"do": "translate", "target": "out.tif"}
        copy["options"] = [*changes, *making, "-co COPY_SRC_OVERVIEWS=YES"]
        steps = [self.overview_step("source0.tif", source), copy]
        settings = self.some((0.2, "GDAL_TIFF_OVR_BLOCKSIZE=64", "GDAL_TIFF_OVR_BLOCKSIZE=256"))
        return {"sources": [source], "steps": steps, "config": self.config() + settings}

    def case(self, family=None):
        first = self.source()
        drawn = self.choice(FAMILIES)
        family = family or drawn
        if family == "tiles":
            return self.tile_case()
        if family == "levels":
            return self.levels_case()
        sources, steps = [first], []
        driver = None
        if family == "cog":
            driver, family = "COG", self.choice(["warp", "mosaic", "copy", "copy", "chain"])
        target, making = self.output(first, family in ("translate", "copy"), driver)
        others = {
            "mosaic": self.randint(1, 3),
            "chain": self.randint(0, 3),
            "update": 1,
            "calls": 1,
        }
        sources += [self.source(first) for _ in range(others.get(family, 0))]
        if "-co APPEND_SUBDATASET=YES" in making:
            steps += [{"do": "translate", "target": target, "options": []}]
        if family in ("warp", "mosaic"):
            steps += [
                {"do": "warp", "target": target, "options": self.warp_options(first) + making}
            ]
        elif family in ("translate", "copy"):
            options = self.translate_options(first, resamples=family == "translate")
            steps += [{"do": "translate", "target": target, "options": options + making}]
        elif family == "chain":
            steps += [self.chain_step(first, target, making)]
        elif family == "update":
            target = "source1.tif"
            steps += [
                {
                    "do": "update",
                    "target": target,
                    "options": self.warp_options(first, updates=True),
                }
            ]
        elif family == "calls":
            calls = [self.call(first) for _ in range(self.randint(2, 7))]
            steps += [
                {"do": "calls", "target": "source1.tif", "new": self.random() < 0.4, "calls": calls}
            ]
        else:
            target = self.choice(["source0.tif", source_name(0, first)])
            steps += [self.overview_step(target, first)]
        if family != "calls" and self.random() < 0.25:
            steps += [self.overview_step(target, first)]
        if family != "calls" and self.random() < 0.25:
            steps += [{"do": "read", "target": target, "calls": [
                ["read", [0, 0, 1, 1], 0, self.choice(READ_METHODS), self.side(), self.side()],
                ["peek", [0, 0, 1, 1], 0]
            ]}]  # fmt: skip
        return {"sources": sources, "steps": steps, "config": self.config()}

    def config(self):
        return self.some(
            (0.25, "GDAL_CACHEMAX=100000", "GDAL_CACHEMAX=400000", "GDAL_CACHEMAX=2000000"),
            (0.4, "GDAL_NUM_THREADS=1", "GDAL_NUM_THREADS=8", "GDAL_NUM_THREADS=32"),
            (0.3, "GDAL_CUDA_MEMORY=1", "GDAL_CUDA_MEMORY=4"),
            (0.15, "GDAL_TIFF_INTERNAL_MASK=YES", "GDAL_TIFF_INTERNAL_MASK=NO"),
            (
                0.05,
                "GDAL_SWATH_SIZE=30000",
                "GDAL_FORCE_CACHING=YES",
                "GDAL_BAND_BLOCK_CACHE=HASHSET",
            ),
            (
                0.05,
                "GTIFF_DIRECT_IO=YES",
                "GTIFF_VIRTUAL_MEM_IO=YES",
                "VSI_CACHE=YES",
                "GTIFF_IGNORE_READ_ERRORS=YES",
            ),
            (0.04, "GDAL_MAX_DATASET_POOL_SIZE=5", "VRT_SHARED_SOURCE=0", "GDAL_PAM_ENABLED=NO"),
        )
