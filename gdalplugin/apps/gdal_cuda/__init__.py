"""Loads the gdal-cuda plugin into Python's GDAL, and holds the gdal-cuda command."""
