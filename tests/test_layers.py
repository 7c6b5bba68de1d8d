import ast
import graphlib
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import gwfm

NUMERICS = {"panel", "lmm", "signals", "haplotypes", "finemapping", "graphical", "simulation"}
LAYERS = [
    {"cli"},
    {"pipeline"},
    {"cluster"},
    {"reporting"},
    {"io"},
    {"store"},
    NUMERICS,
    {"config"},
]
ROOT = Path(gwfm.__file__).parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_down_only():
    above, upward = set(), []
    for layer in LAYERS:
        banned = {f"gwfm.{package}." for package in above}
        if layer is NUMERICS:
            banned |= {"dask", "distributed", "fsspec", "zarr", "rich", "typer"}
        for path in (path for package in layer for path in (ROOT / package).rglob("*.py")):
            upward += [(path.name, name) for name in imported(path) if name.startswith((*banned,))]
        above |= layer
    assert upward == []


def test_the_command_line_starts_without_the_numerical_libraries():
    code = "import sys, gwfm.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "pydantic", "distributed"} & set(loaded)


def modules():
    paths = (path.relative_to(ROOT.parent).with_suffix("") for path in ROOT.rglob("*.py"))
    return {".".join(path.parts): ROOT.parent / f"{path}.py" for path in paths}


def test_no_import_goes_in_a_circle():
    own = modules()
    targets = {
        module: {name if name in own else name.rpartition(".")[0] for name in imported(path)}
        for module, path in own.items()
    }
    assert len(list(graphlib.TopologicalSorter(targets).static_order())) > len(own)


@pytest.mark.parametrize("package", ["graph", "locus", "core", "report"])
def test_only_commands_that_start_a_run_import_its_stages(package):
    names = [name for path in (ROOT / "pipeline" / package).glob("*.py") for name in imported(path)]
    assert names and not [name for name in names if name.startswith("gwfm.pipeline.run.")]


def test_no_two_classes_have_one_name():
    bodies = (ast.parse(path.read_text()).body for path in modules().values())
    names = Counter(node.name for body in bodies for node in body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_a_new_setting_enters_every_key_unless_it_is_marked():
    class Extended(gwfm.RunSettings):
        novelty: int = 1

    keyed = Extended(genotypes="g", phenotypes="p", out="o").affecting("loci")
    assert {"novelty", "rho", "alpha", "seed"} <= keyed.keys()
    assert not {"out", "cluster", "report", "trait"} & keyed.keys()


def test_every_public_name_resolves():
    assert all(getattr(gwfm, name) for name in gwfm.__all__)
