"""A study, its statistics, and a panel of other samples from its population."""

import numpy as np
import pandas as pd
import pytest

import gwfm
from gwfm.io.genotypes.bed import write_bed
from tests.panels import Panel, standardised

STUDY, PANEL = 4000, 400


class Gwas:
    def __init__(self, folder):
        self.folder, self.people = folder, Panel(3, STUDY + PANEL, 900)
        # A study corrects for structure, so its chromosomes are as good as unlinked.
        for own in np.split(self.people.dosages, 3):
            own[:] = self.people.rng.permutation(own, axis=1)
        self.causal = [self.people.common(100), self.people.common(450)]
        dosages = self.people.dosages[:, :STUDY]
        trait = np.random.default_rng(1).standard_normal(STUDY)
        for row, size in zip(self.causal, (0.3, 0.2), strict=True):
            trait += size * standardised(dosages[row])
        with np.errstate(invalid="ignore"):
            r = np.array([standardised(row) for row in dosages]) @ standardised(trait) / STUDY
        self.table = self.people.variants.assign(
            eaf=dosages.mean(axis=1) / 2, z=r * np.sqrt((STUDY - 2) / (1 - r * r)), n=STUDY
        )
        self.genes = self.people.write(folder)["genes"]
        self.reference = self.panel("reference")

    def panel(self, name, variants=None, without=()):
        variants = self.people.variants if variants is None else variants
        kept = np.delete(np.arange(len(variants)), list(without))
        dosages, ids = self.people.dosages[kept, STUDY:], self.people.ids[STUDY:]
        write_bed(self.folder / name, dosages, variants.iloc[kept], ids)
        return self.folder / f"{name}.bed"

    def write(self, path, table=None):
        (self.table if table is None else table).to_csv(path, sep="\t", index=False, na_rep="NA")
        return path

    def settings(self, out, table=None, **changed):
        path = self.write(out.with_suffix(".tsv"), table)
        given = {"statistics": path, "reference": self.reference, "genes": self.genes, "out": out}
        return given | {"workers": 1, "report": False} | changed

    def run(self, out, table=None, **changed):
        return gwfm.run(**self.settings(out, table, **changed))

    def listed(self, out):
        """What became of each row."""
        kept, lost = (pd.read_parquet(out / name) for name in ("associations", "excluded"))
        both = pd.concat([kept, lost.rename(columns={"reason": "match"})])
        return both.set_index("variant")


@pytest.fixture(scope="session")
def gwas(tmp_path_factory):
    return Gwas(tmp_path_factory.mktemp("gwas"))


@pytest.fixture(scope="session")
def plain(gwas):
    return gwas.run(gwas.folder / "height")
