"""What `min_cluster_size` means to a method that has centres."""

from dataclasses import replace

from daskclust.errors import InputError
from daskclust.geometry.small_clusters import SizeLimit
from daskclust.methods.parameters import DEFAULT_MAX_K, CentreParameters, as_rows
from daskclust.model.diagnostics import KChoice, Note, notes_if_too_few

# A handful is under 1% of the rows and a tenth of an average cluster; or under five rows and a quarter of one.
HANDFUL_SHARE, HANDFUL_OF_AVERAGE, HANDFUL_ROWS = 0.01, 0.1, 5


def size_limit(parameters: CentreParameters, k: int, weight: float) -> SizeLimit:
    """For k clusters of rows that weigh so much in all."""
    size = parameters.min_cluster_size
    if size == 1:
        return SizeLimit()
    if size is None or size == "auto":
        # Many clusters that are asked for are the cells of an index, not segments to read.
        if parameters.given_k() and (size is None or k > DEFAULT_MAX_K):
            return SizeLimit()
        share = min(HANDFUL_SHARE, HANDFUL_OF_AVERAGE / k)
        return SizeLimit(max(share * weight, min(HANDFUL_ROWS, weight / k / 4)))
    if (least := as_rows(size, weight)) * (parameters.given_k() or 1) > weight:
        wanted = f"{k} clusters" if parameters.given_k() else "one cluster"
        raise InputError(
            f"{weight:,.0f} rows cannot make {wanted} of {least:,.0f} rows or more. Lower min_cluster_size"
        )
    return SizeLimit(least, is_strict=True)


def account_for_k(
    parameters: CentreParameters, n_clusters: int, n_wanted: int, k_choice: KChoice | None, is_limited: bool
) -> tuple[list[Note], KChoice | None]:
    """Notes on the number of clusters. Once the limit has merged some, the reason for the choice no longer holds."""
    if is_limited and n_clusters < n_wanted:
        text = (
            f"Only {n_clusters} of the {n_wanted} clusters could be given min_cluster_size rows. The rest were merged."
        )
        return [Note(text)], k_choice and replace(k_choice, case=None)
    if k_choice:
        return k_choice.notes(n_clusters), k_choice
    return notes_if_too_few(n_clusters, parameters.given_k(), "distinct row"), None
