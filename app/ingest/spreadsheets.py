"""Keep users' text as text in a CSV file, with the leading apostrophe that spreadsheets use for that."""

import polars as pl

# What a spreadsheet would run, and what our own reader would trim or take for an empty cell.
UNSAFE = r"'*(?:[-=+@\s]|NULL$|\\N$)"


def guard(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^({UNSAFE})", "'${1}")


def unguard(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^'({UNSAFE})", "${1}")
