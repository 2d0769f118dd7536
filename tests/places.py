"""Places for tests, as longitude and latitude."""

import geopandas
import numpy as np
import pandas as pd
import shapely
from pyproj import Geod

GLOBE = Geod(ellps="sphere")
OSLO = [(10.70, 59.90), (10.80, 59.95), (10.90, 59.90)]
DATE_LINE = [(180, -17), (179.5, -17), (-179.5, -17)]
POLE = [(0, 90), (0, 89.5), (180, 89.5)]
SIZES = (300, 200, 100)
TRUTH = np.repeat([0, 1, 2], SIZES)


def discs(centres, km=1.0, sizes=SIZES):
    """Evenly filled, with this radius."""
    rng, middles = np.random.default_rng(0), np.repeat(centres, sizes, axis=0).astype(float)
    bearings, metres = rng.uniform(0, 360, len(middles)), 1000 * km * np.sqrt(rng.random(len(middles)))
    return np.column_stack(GLOBE.fwd(*middles.T, bearings, metres)[:2])


def as_columns(points):
    return pd.DataFrame(points, columns=["lon", "lat"])


def as_geometry(points, **columns):
    return geopandas.GeoDataFrame(columns, geometry=shapely.points(points), crs=4326)
