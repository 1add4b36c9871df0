"""Slices a run by time, joins it with the whole run's hotspots, and plots its phases.

PYTHONPATH=python python3 examples/reading/phases.py r000 phases.png
"""

import argparse

import defprof


def main() -> None:
    parser = argparse.ArgumentParser(description="Shows how a run's hotspots change over time.")
    parser.add_argument("result")
    parser.add_argument("picture")
    arguments = parser.parse_args()

    result = defprof.open(arguments.result)
    samples = result.samples(group_by="function")
    hottest = result.hotspots(group_by="function", limit=5).set_index("function")
    if samples.empty:
        parser.exit(1, "the result has no samples\n")

    # Slice: the index is seconds from the start.
    end = samples.index[-1]
    late = samples.loc[end / 2 :]

    # Join: each function's share of the whole run, and of its second half.
    late_percent = 100 * late["function"].value_counts(normalize=True).rename("late_percent")
    print(hottest[["self_percent"]].join(late_percent).fillna(0).round(1).to_string())

    # Plot: the hottest functions over time.
    timeline = result.timeline(group_by="function")
    seconds = timeline.pivot(index="start_seconds", columns="function", values="self_seconds")
    axes = seconds.reindex(columns=hottest.index).fillna(0).plot.area(ylabel="CPU seconds")
    axes.figure.savefig(arguments.picture)


if __name__ == "__main__":
    main()
