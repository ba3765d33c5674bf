"""Reprojects every GeoTIFF in a folder on a Dask cluster.

    python3 reproject_folder.py scenes out --crs EPSG:3857 --workers 4
    python3 reproject_folder.py scenes out --scheduler tcp://HOST:8786

Each worker needs the plugin installed, and must see both folders.
"""

import argparse
import os
import uuid
from pathlib import Path

from distributed import Client, LocalCluster, as_completed


def reproject(source: Path, target: Path, crs: str) -> Path:
    """Safe to repeat, as Dask does when a worker dies: only a whole file gets the final name."""
    from osgeo import gdal

    gdal.UseExceptions()
    unfinished = target.with_name(f".{target.name}.{uuid.uuid4().hex}.part")
    options = "-of GTiff -r cubic -co TILED=YES -co COMPRESS=DEFLATE"
    gdal.Warp(str(unfinished), str(source), options=[*options.split(), "-t_srs", crs])
    return unfinished.replace(target)


def choose_device(device: int) -> None:
    os.environ["GDAL_CUDA_DEVICE"] = str(device)


def reproject_folder(client: Client, sources: Path, targets: Path, crs: str) -> None:
    targets.mkdir(parents=True, exist_ok=True)
    scenes = [path for path in sorted(sources.glob("*.tif")) if not (targets / path.name).exists()]
    tasks = [client.submit(reproject, path, targets / path.name, crs) for path in scenes]
    for task in as_completed(tasks):
        print(task.result(), flush=True)
    for leftover in targets.glob(".*.part"):
        leftover.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sources", type=Path)
    parser.add_argument("targets", type=Path, help="scenes that are there already are skipped")
    parser.add_argument("--crs", default="EPSG:3857")
    parser.add_argument("--scheduler", help="a running cluster; by default one is started here")
    parser.add_argument("--workers", type=int, default=2, help="for the cluster started here")
    parser.add_argument("--gpus", type=int, help="deals the workers out evenly to so many GPUs")
    arguments = parser.parse_args()
    cluster = arguments.scheduler or LocalCluster(
        n_workers=arguments.workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with Client(cluster) as client:
        if arguments.gpus:
            for number, worker in enumerate(sorted(client.nthreads())):
                client.run(choose_device, number % arguments.gpus, workers=[worker])
        reproject_folder(
            client, arguments.sources.resolve(), arguments.targets.resolve(), arguments.crs
        )
    if not arguments.scheduler:
        cluster.close()


if __name__ == "__main__":
    main()
