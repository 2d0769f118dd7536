"""Whether a pipeline clusters places and nothing else."""

from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.selection import find_coordinates
from daskclust.features.steps import Sphere, UnitLength


def place_axes(pipeline: FeaturePipeline) -> list[str] | None:
    """If so, the names of the latitude and the longitude among its axes."""
    if pipeline.categories or len(pipeline.axes) != 2 or pipeline.has_step(UnitLength):
        return None
    return pipeline.axes if pipeline.points or pipeline.has_step(Sphere) else find_coordinates(pipeline.columns)
