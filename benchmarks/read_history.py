"""CPU time to read a history, at two sizes, beside polars reading the clean file with no checks."""

import argparse
import gzip
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from askwhen.backtest.history import HistoryOptions, read_history
from askwhen.backtest.history_write import history_frame
from askwhen_sim.sites import simulate


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def spellings(frame: pl.DataFrame) -> dict[str, bytes]:
    local = pl.col("time").str.to_datetime("%Y-%m-%dT%H:%M:%SZ").dt.strftime("%d.%m.%Y %H:%M")
    return {
        "clean.csv": frame.write_csv().encode(),
        "clean.csv.gz": gzip.compress(frame.write_csv().encode(), compresslevel=1),
        "german.csv": frame.with_columns(local, pl.col("co2") + ",5").write_csv(separator=";").encode(),
        "lines.jsonl": frame.write_ndjson().encode(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    largest = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        for rows in (largest // 10, largest):
            site = simulate("room", entities=20, days=rows / 20 / 1440)
            floor_s = 0.0
            for name, content in spellings(history_frame(site.history, site.model)).items():
                path = Path(folder, name)
                path.write_bytes(content)
                floor_s = floor_s or cpu_seconds(partial(pl.read_csv, path, try_parse_dates=True))
                options = HistoryOptions(date_order="dmy")
                spent_s = cpu_seconds(partial(read_history, path, site.model, site.config.zone, options))
                print(f"{rows:>9,} rows  {name:<13} {spent_s:5.2f} s  {spent_s / floor_s:4.1f} x polars alone")


if __name__ == "__main__":
    main()
