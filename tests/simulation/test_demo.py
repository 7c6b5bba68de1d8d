import shlex

import pytest

from gwfm.errors import InputError
from gwfm.pipeline.simulate.demo import demo
from gwfm.store.runs.folder import RunFolder


def test_the_demo_finds_what_it_plants(tmp_path, cli):
    printed = cli("demo", "--out", tmp_path / "demo", "--workers", 1).stdout
    planted = printed[printed.index("Planted gene") :].splitlines()[1:]
    found = [line for line in planted if " in the set" in line and "not in" not in line]
    assert len(planted) == 6
    assert len(found) >= 5
    assert (tmp_path / "demo" / "genes.tsv").exists()


def test_the_demo_does_not_replace_a_real_run(tmp_path):
    RunFolder(str(tmp_path)).write_record({"command": "run"})
    with pytest.raises(InputError, match="holds a run"):
        demo(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["run.json"]


def test_the_commands_that_simulate_prints_can_be_pasted(tmp_path, cli):
    out = tmp_path / 'my "first" $tudy'
    size = ("--samples", 200, "--variants", 2000, "--traits", 2)
    printed = cli("simulate", "--out", out, *size).stdout
    analyse, compare = (shlex.split(line)[1:] for line in printed.splitlines()[1:])
    cli(*analyse, "--workers", 1, "--no-report")
    assert "Recall" in cli(*compare).stdout
