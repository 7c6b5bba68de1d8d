"""Damaged work, replaced inputs, and who can read what a run leaves."""

import json
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest

import gwfm
from tests.panels import Panel, flags
from tests.tables import assert_same_tables

KINDS = [
    "genes.tsv",
    "run.json",
    "associations/*",
    "work/index.json",
    "work/checksums.json",
    *(f"work/{shelf}/*" for shelf in ("annotations", "bases", "designs", "loci", "overviews")),
    *(f"work/{shelf}/*.{end}" for shelf in ("fits", "searches") for end in ("json", "npz")),
    "work/scans/*",
    "work/surveys/*",
    "work/genotypes.zarr/zarr.json",
    "work/genotypes.zarr/data-*/calls/c.*",
]


def damage(path, how):
    content = path.read_bytes()
    third = len(content) // 3
    if how == "missing":
        path.unlink()
    else:
        rest = b"" if how == "cut" else bytes(third) + content[2 * third :]
        path.write_bytes(content[:third] + rest)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    panel = Panel(5, n_samples=150, n_variants=300)
    panel.add_trait("height", {panel.common(40): 1.0})
    settings = panel.write(folder) | {"report": False, "workers": 1}
    return settings, gwfm.run(**settings, out=folder / "run")


@pytest.fixture
def folder(small, tmp_path):
    return Path(shutil.copytree(small[1].out, tmp_path / "run"))


@pytest.mark.parametrize("kind", KINDS)
def test_any_damaged_file_is_made_again(small, folder, kind):
    settings, sound = small
    rng = np.random.default_rng(0)
    for how in ("zeroed", "cut", "missing"):
        damage(rng.choice(sorted(folder.glob(kind))), how)
        assert_same_tables(gwfm.run(**settings, out=folder), sound, tolerance=0)
        assert gwfm.report(folder)
        checksums = (Path(each, "work/checksums.json") for each in (folder, sound.out))
        ours, theirs = (json.loads(path.read_text())["files"] for path in checksums)
        assert len(ours.keys() - {"report.html"}) == len(theirs)


def test_work_without_checksums_is_checked_by_its_format(small, folder):
    (folder / "work/checksums.json").unlink()
    shutil.rmtree(folder / "work/loci")
    for kind in ("work/fits/*.npz", "work/searches/*.json", "genes.tsv"):
        damage(next(folder.glob(kind)), "zeroed")
    assert_same_tables(gwfm.run(**small[0], out=folder), small[1], tolerance=0)


@pytest.mark.parametrize(("kind", "how"), [("work/loci/*", "zeroed"), ("work/fits/*", "missing")])
def test_commands_that_only_read_name_the_damage(cli, small, folder, tmp_path, kind, how):
    damage(next(folder.glob(kind)), how)
    locus = small[1].loci["locus"][0]
    for command in (
        ["report"],
        ["merge", "--out", tmp_path / "m"],
        ["export", "--locus", locus, "--out", tmp_path / "e"],
    ):
        message = cli(*command, folder, fails=True).stderr
        assert kind[:-1] in message and "Repeat the command" in message


def test_the_command_mends_a_page_and_much_else_at_once(cli, small, folder):
    settings = [*flags({k: v for k, v in small[0].items() if k != "report"}), "--out", folder]
    cli("run", *settings)
    shutil.rmtree(folder / "work/overviews")
    assert "is missing. Repeat the command" in cli("report", folder, fails=True).stderr
    for kind in ("report.html", "work/kinship/*", "work/bases/*", "work/fits/*.npz", "work/loci/*"):
        damage(next(folder.glob(kind)), "zeroed")
    assert "Damaged or missing" in cli("run", *settings).stderr
    assert_same_tables(gwfm.RunResult(str(folder)), small[1], tolerance=0)
    damage(folder / "report.html", "zeroed")
    cli("run", *settings)
    assert b"\0" not in (folder / "report.html").read_bytes()
    cli("report", folder, "--max-figures", 1)
    assert "Damaged" not in cli("run", *settings).stderr


def test_a_finished_run_keeps_only_the_work_of_its_results(small, folder):
    def work(out):
        return {path.relative_to(out) for path in Path(out).glob("work/*/*") if path.is_file()}

    gwfm.run(**small[0], out=folder, min_maf=0.2, rho=0.9)
    assert len(work(folder)) == len(work(small[1].out)) and work(folder) != work(small[1].out)
    store = folder / "work/genotypes.zarr"
    gwfm.run(**small[0] | {"genotypes": store}, out=folder)
    assert work(folder) == work(small[1].out)
    gwfm.run(**small[0] | {"genotypes": shutil.copytree(store, folder / "mine")}, out=folder)
    assert not store.exists()


def test_genotypes_replaced_with_the_same_size_and_time(small, tmp_path):
    source = shutil.copytree(small[0]["genotypes"].parent, tmp_path / "in")
    bed = source / "panel.bed"
    before, status = gwfm.import_genotypes(bed, tmp_path / "store").digest, bed.stat()
    content = bytearray(bed.read_bytes())
    content[3] ^= 0xFF
    bed.write_bytes(content)
    os.utime(bed, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert gwfm.import_genotypes(bed, tmp_path / "store").digest != before


def test_private_inputs_give_private_copies_and_a_page_without_folders(small, tmp_path):
    phenotypes = Path(shutil.copy(small[0]["phenotypes"], tmp_path / "private.tsv"))
    phenotypes.chmod(0o600)
    out = tmp_path / "run"
    gwfm.run(**small[0] | {"phenotypes": phenotypes, "report": True}, out=out)
    paths = [out / "run.log", out / "work", *(out / "work").rglob("*")]
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths)
    page = (out / "report.html").read_text()
    assert "private.tsv" in page and str(tmp_path.parent) not in page


def test_a_simulation_is_repeated_after_an_upgrade(tmp_path):
    settings = {"out": tmp_path, "samples": 60, "variants": 600, "traits": 1}
    first = gwfm.simulate(**settings)
    record = json.loads((tmp_path / "simulation.json").read_text())
    (tmp_path / "simulation.json").write_text(json.dumps(record | {"gwfm": "0.1.0"}))
    assert gwfm.simulate(**settings).truth.equals(first.truth)
