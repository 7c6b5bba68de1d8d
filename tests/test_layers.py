import ast
import subprocess
import sys
from pathlib import Path

import gwfm
from tests.panels import Panel

NUMERICS = {"panel", "lmm", "signals", "finemapping", "graphical", "simulation"}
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


def test_a_small_run_loads_no_library_that_it_can_do_without(tmp_path):
    panel = Panel(5)
    panel.add_trait("y", {panel.common(200): 0.8})
    inputs = {name: str(path) for name, path in panel.write(tmp_path).items()}
    run = f"gwfm.run(**{inputs!r}, out={str(tmp_path / 'out')!r})"
    code = f"import sys, gwfm; assert len({run}.loci); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"distributed", "matplotlib", "networkx", "scipy.optimize", "zarr"} & set(loaded)


def test_every_public_name_resolves():
    assert all(getattr(gwfm, name) for name in gwfm.__all__)
