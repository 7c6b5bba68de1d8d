"""The scheduler's benchmark builds loci from internal parts, and so breaks unless it is run."""

from benchmarks.scaling import scheduler_rows


def test_many_loci_reach_the_scheduler_as_few_tasks():
    (row,) = scheduler_rows(2000)
    assert 0 < row["tasks"] < row["loci"] / 10
