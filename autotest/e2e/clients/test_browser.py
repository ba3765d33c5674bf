"""Leaflet in headless Chromium draws the plugin's tiles, from a server on the loopback address."""

import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, assert_same_pixels, gdal_version, shell
from osgeo import gdal
from tiles import decoded, files_in, make_picture, tiles_in

pytestmark = pytest.mark.slow

LEAFLET = Path("/usr/share/javascript/leaflet")
SIDE = 768
BACKGROUND = (255, 0, 255)
# By zoom, the top left tile of a map.
CORNERS = {14: (8754, 5708), 13: (4376, 2853)}
PAGE = f"""<!doctype html>
<link rel="stylesheet" href="leaflet.css"><script src="leaflet.js"></script>
<body style="margin: 0; display: flex"><script>
for (const [zoom, x, y] of {[[zoom, *corner] for zoom, corner in CORNERS.items()]}) {{
  const box = document.body.appendChild(document.createElement("div"));
  box.style = "flex: none; width: {SIDE}px; height: {SIDE}px; background: rgb{BACKGROUND}";
  const map = L.map(box, {{zoomControl: false, attributionControl: false, fadeAnimation: false}});
  map.setView(map.unproject([256 * x + {SIDE // 2}, 256 * y + {SIDE // 2}], zoom), zoom);
  L.tileLayer("{{z}}/{{x}}/{{y}}.png").addTo(map);
}}
</script>"""
# No name resolves, so nothing but the server can be reached.
CHROMIUM = (
    "chromium --headless --no-sandbox --disable-gpu --disable-background-networking"
    " --disable-component-update --disable-sync --no-first-run --no-proxy-server"
    " --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' --user-data-dir=profile"
    " --force-color-profile=srgb --hide-scrollbars --virtual-time-budget=10000"
    f" --window-size={2 * SIDE},{SIDE + 200} --screenshot=screenshot.png"
)


def make_folder(plugin):
    """Debian's GDAL is too old for this, so conda-forge's runs."""
    prefix = ROOT / ".deps/conda"
    is_old = gdal_version() < (3, 11)
    if is_old and not prefix.exists() and not os.environ.get("CI"):
        pytest.skip(f"there is no {prefix}: see docs/testing.md")
    program = f"PROJ_DATA={prefix}/share/proj {prefix}/bin/gdal" if is_old else "gdal"
    run = plugin.run(f"{program} raster tile --min-zoom 13 --max-zoom 14 in.tif tiles")
    assert run.returncode == 0, run.stderr
    return files_in(plugin.folder / "tiles")


def make_mbtiles(plugin):
    run = plugin.run(
        "gdal_translate -co ZOOM_LEVEL_STRATEGY=UPPER in.tif out.mbtiles"
        " && gdaladdo -r average out.mbtiles 2"
    )
    assert run.returncode == 0, run.stderr
    rows = tiles_in(plugin.folder / "out.mbtiles")
    return {f"{zoom}/{x}/{2**zoom - 1 - y}.png": image for (zoom, y, x), image in rows.items()}


def screenshot(files, folder):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = files.get(self.path[1:])
            self.send_response(200 if body else 404)
            self.end_headers()
            self.wfile.write(body or b"")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        run = shell(f"{CHROMIUM} http://127.0.0.1:{server.server_port}/map", folder, HOME=folder)
        server.shutdown()
    assert run.returncode == 0, run.stderr
    return gdal.Open(str(folder / "screenshot.png")).ReadAsArray()[:3, :SIDE]


def expected_map(tiles, zoom):
    """Colours and alpha."""
    pixels = np.zeros((4, SIDE, SIDE), "uint8")
    left, top = CORNERS[zoom]
    for row, column in np.ndindex(SIDE // 256, SIDE // 256):
        if image := tiles.get(f"{zoom}/{left + column}/{top + row}.png"):
            tile = decoded(image)[0]
            place = pixels[:, 256 * row :, 256 * column :][:, :256, :256]
            place[3] = 255
            place[: len(tile)] = tile
    return pixels


@pytest.mark.parametrize("make_tiles", [make_folder, make_mbtiles])
def test_the_tiles_draw(plugin, make_tiles):
    if not (shutil.which("chromium") and LEAFLET.exists()) and not os.environ.get("CI"):
        pytest.skip("needs Debian's chromium and libjs-leaflet")
    make_picture(plugin.folder / "in.tif", 4, holes="alpha")
    tiles = make_tiles(plugin)
    plugin.assert_did("tiles")
    assert plugin.report("tiles")[0]["tiles_by_kernels"] > 0
    scripts = {name: (LEAFLET / name).read_bytes() for name in ("leaflet.js", "leaflet.css")}
    seen = screenshot({**tiles, **scripts, "map": PAGE.encode()}, plugin.folder)

    pixels = np.concatenate([expected_map(tiles, zoom) for zoom in CORNERS], axis=2)
    opaque, clear = pixels[3] == 255, pixels[3] == 0
    assert min(opaque[:, :SIDE].mean(), opaque[:, SIDE:].mean(), clear.mean()) > 0.05
    assert_same_pixels(pixels[:3, opaque], seen[:, opaque])
    assert (seen[:, clear].T == BACKGROUND).all()
