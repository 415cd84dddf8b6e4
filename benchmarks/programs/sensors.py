"""A polars job in `main()`, with a function for each stage."""

import numpy as np
import polars as pl


def load(size):
    random = np.random.default_rng(0)
    return pl.DataFrame({"sensor": random.integers(0, 50, size), "reading": random.normal(20, 5, size)})


def clean(readings):
    plausible = readings.filter(pl.col("reading").is_between(5, 35))
    return plausible.with_columns(smooth=pl.col("reading").rolling_mean(10).over("sensor")).drop_nulls()


def summarise(readings):
    return readings.group_by("sensor").agg(pl.len(), pl.col("smooth").max().round(2)).sort("sensor")


def main():
    raw = load(100_000)
    readings = clean(raw)
    summary = summarise(readings)
    summary.write_parquet("summary.parquet")
    print(summary)


if __name__ == "__main__":
    main()
