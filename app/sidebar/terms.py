"""The words of titles, as hashed terms."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.arrays import Ints, long_kernel

TERMS_PER_THREAD = 16
BUCKETS = 2**16
STEM_BYTES = 6

Terms = NDArray[np.uint16]
"""A row for each thread, filled up with zeros."""
Rarity = NDArray[np.uint8]
"""Sixteen times each term's inverse document frequency, in nats."""

EVEN_RARITY: Rarity = np.full(BUCKETS, 64, np.uint8)


def hash_terms(texts: pl.Series) -> Terms:
    lower = texts.fill_null("").str.to_lowercase()
    data = np.frombuffer((lower + " ").str.join("").cast(pl.Binary).item(), np.uint8)
    return _hash_terms(data, (lower.str.len_bytes().cast(pl.Int64) + 1).cum_sum().to_numpy(writable=True))


def measure_rarity(terms: Terms) -> Rarity:
    threads_with = np.bincount(terms.ravel(), minlength=BUCKETS)
    rarity: Rarity = (16 * np.log((len(terms) + 1) / (threads_with + 1))).clip(0, 255).astype(np.uint8)
    return rarity


@long_kernel
def _hash_terms(data: NDArray[np.uint8], ends: Ints) -> Terms:
    """A term is the start of a word, which serves as its stem; in Chinese and Japanese, a pair of characters."""
    terms = np.zeros((len(ends), TERMS_PER_THREAD), np.uint16)
    row, count, word, letters = 0, 0, 0, 0
    for position, byte in enumerate(data):
        # UTF-8 starts punctuation with 0xE2, and the scripts that have no spaces with 0xE3 to 0xE9.
        is_letter = 97 <= byte <= 122 or 48 <= byte <= 57 or byte >= 0xC3 or (byte >= 0x80 and letters > 0)
        is_letter &= byte != 0xE2
        if letters >= 2 and (not is_letter or (0xE3 <= byte <= 0xE9 and letters >= STEM_BYTES)):
            term = (word % 1_000_003 + word // 1_000_003) % (BUCKETS - 1) + 1
            if count < TERMS_PER_THREAD and term not in terms[row]:
                terms[row, count] = term
                count += 1
            word, letters = 0, 0
        if not is_letter:
            word, letters = 0, 0
        elif letters < STEM_BYTES or (byte >= 0x80 and letters < 2 * STEM_BYTES):
            word, letters = (word * 257 + byte) % 2**53, letters + 1
        if position + 1 == ends[row]:
            row, count = row + 1, 0
    return terms
