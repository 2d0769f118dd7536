"""What `min_cluster_size` means to a method that has centres."""

from daskclust.errors import InputError
from daskclust.geometry.small_clusters import SizeLimit
from daskclust.methods.parameters import DEFAULT_MAX_K, CentreParameters, as_rows
from daskclust.model.diagnostics import Note

# A handful is under 1% of the rows and under a tenth of an average cluster. Five rows always are, if there is room.
HANDFUL_SHARE, HANDFUL_OF_AVERAGE, HANDFUL_ROWS = 0.01, 0.1, 5


def size_limit(parameters: CentreParameters, k: int, weight: float) -> SizeLimit:
    """For k clusters of rows that weigh so much in all."""
    size = parameters.min_cluster_size
    if size is None or size == "auto":
        # Many clusters that are asked for are the cells of an index, not segments to read.
        if parameters.given_k() and (size is None or k > DEFAULT_MAX_K):
            return SizeLimit()
        share = min(HANDFUL_SHARE, HANDFUL_OF_AVERAGE / k)
        return SizeLimit(max(share * weight, min(HANDFUL_ROWS, HANDFUL_OF_AVERAGE * weight / k)))
    if (least := as_rows(size, weight)) * (parameters.given_k() or 1) > weight:
        wanted = f"{k} clusters" if parameters.given_k() else "one cluster"
        raise InputError(
            f"{weight:,.0f} rows cannot make {wanted} of {least:,.0f} rows or more. Lower min_cluster_size"
        )
    return SizeLimit(least, is_strict=True)


def notes_if_merged(n_clusters: int, n_before: int) -> list[Note]:
    if n_clusters >= n_before:
        return []
    return [
        Note(
            f"Only {n_clusters} of the {n_before} clusters could be given min_cluster_size rows. The rest were merged."
        )
    ]
