"""Damaged work, replaced inputs, and who can read what a run leaves."""

import json
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest

import gwfm
from tests.panels import Panel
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
        assert len(ours) == len(theirs)


def test_work_without_checksums_is_checked_by_its_format(small, folder):
    (folder / "work/checksums.json").unlink()
    shutil.rmtree(folder / "work/loci")
    for kind in ("work/fits/*.npz", "work/searches/*.json", "genes.tsv"):
        damage(next(folder.glob(kind)), "zeroed")
    assert_same_tables(gwfm.run(**small[0], out=folder), small[1], tolerance=0)


def test_commands_that_only_read_name_the_damage(cli, small, folder, tmp_path):
    damage(next(folder.glob("work/loci/*")), "zeroed")
    locus = small[1].loci["locus"][0]
    for command in (
        ["report"],
        ["merge", "--out", tmp_path / "m"],
        ["export", "--locus", locus, "--out", tmp_path / "e"],
    ):
        message = cli(*command, folder, fails=True).stderr
        assert "work/loci/" in message and "Repeat the command" in message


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
    paths = [out / "work", *(out / "work").rglob("*")]
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths)
    page = (out / "report.html").read_text()
    assert "private.tsv" in page and str(tmp_path.parent) not in page


def test_a_simulation_is_repeated_after_an_upgrade(tmp_path):
    settings = {"out": tmp_path, "samples": 60, "variants": 600, "traits": 1}
    first = gwfm.simulate(**settings)
    record = json.loads((tmp_path / "simulation.json").read_text())
    (tmp_path / "simulation.json").write_text(json.dumps(record | {"gwfm": "0.1.0"}))
    assert gwfm.simulate(**settings).truth.equals(first.truth)
