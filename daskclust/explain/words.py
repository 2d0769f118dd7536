"""The words that tell each cluster's texts from the others', by class-based TF-IDF on the sample."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from daskclust.explain.distributions import MIN_ROWS, Groups
from daskclust.io.arrow_types import STRING_TYPES

N_WORDS = 8
MIN_OWN_ROWS = 3  # Of the cluster's own sampled rows. In all clusters together, a word must have `MIN_ROWS`.
MIN_LIFT = 3  # Times its share of the other rows. This keeps out "the" and "my" in any language.
PROSE_LENGTH, PROSE_DISTINCT = 15, 0.5  # Text that is this long on average, and so seldom repeats, is worth reading.

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"  # Scripts with no spaces.
PRIVATE = r"[!-~]+@[!-~]+|[a-z]+://[!-~]+|[0-9a-f-]{16,}|[0-9a-z]*[0-9]{4}[0-9a-z]*"  # Addresses and long numbers.
BETWEEN_WORDS = r"[^\p{L}\p{M}\p{N}]+"


def telling_words(texts: pa.ChunkedArray, groups: Groups) -> list[list[str]]:
    """For each cluster, the most telling first. A word counts once in a row, so no one row can put it forward."""
    words, rows = _words_and_rows(texts.combine_chunks().cast(pa.large_string()))
    coded = words.dictionary_encode()
    if not len(coded):
        return [[] for _ in range(groups.count)]
    csr_array = scipy.sparse.csr_array
    held = csr_array((np.ones(len(rows), bool), (rows, coded.indices.to_numpy())), (len(texts), len(coded.dictionary)))
    members = csr_array((np.ones(len(texts)), (groups.cluster, np.arange(len(texts)))), (groups.count, len(texts)))
    counts, n_rows = (members @ held).tocoo(), members.sum(axis=1)
    overall = held.sum(axis=0)[counts.col]
    own_shares = counts.data / n_rows[counts.row]
    other_shares = (overall - counts.data) / np.maximum(len(texts) - n_rows[counts.row], 1)
    scores = own_shares * np.log(1 + len(texts) / overall)
    is_telling = (counts.data >= MIN_OWN_ROWS) & (overall >= MIN_ROWS) & (own_shares >= MIN_LIFT * other_shares)
    spelling = pc.rank(coded.dictionary).to_numpy()[counts.col]
    order = np.lexsort((spelling, -scores, counts.row))
    order = order[is_telling[order]]
    by_cluster = np.split(counts.col[order], np.searchsorted(counts.row[order], np.arange(1, groups.count)))
    return [coded.dictionary.take(own[:N_WORDS]).to_pylist() for own in by_cluster]


def is_prose(column: pa.ChunkedArray) -> bool:
    if column.type not in STRING_TYPES:
        return False
    is_long = (pc.mean(pc.utf8_length(column)).as_py() or 0) >= PROSE_LENGTH
    has_words = (pc.mean(pc.match_substring_regex(column, f"\\s|{UNSPACED}")).as_py() or 0) > 0.5
    return is_long and has_words and len(column.unique()) > PROSE_DISTINCT * len(column)


def _words_and_rows(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """In a script with no spaces, every pair of neighbouring characters stands for a word."""
    texts = pc.replace_substring_regex(pc.utf8_lower(texts), PRIVATE, " ")
    lists = pc.split_pattern_regex(pc.replace_substring_regex(texts, f"({UNSPACED}+)", r" \1 "), BETWEEN_WORDS)
    runs, rows = pc.list_flatten(lists), pc.list_parent_indices(lists).to_numpy()
    lengths = pc.utf8_length(runs).to_numpy()
    is_unspaced = pc.match_substring_regex(runs, UNSPACED).to_numpy(zero_copy_only=False)
    chosen = np.flatnonzero(~is_unspaced & (lengths > 1))
    words, owners = [runs.take(chosen)], [rows[chosen]]
    for start in range(lengths[is_unspaced].max(initial=0) - 1):
        chosen = np.flatnonzero(is_unspaced & (lengths > start + 1))
        words.append(pc.utf8_slice_codeunits(runs.take(chosen), start, start + 2))
        owners.append(rows[chosen])
    return pa.concat_arrays(words), np.concatenate(owners)
