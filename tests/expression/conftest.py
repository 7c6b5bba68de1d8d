import numpy as np
import pandas as pd
import pytest

import gwfm
from tests.panels import Panel, standardised

QUICK = {"workers": 1, "report": False}


class ExpressionStudy:
    """Thirty genes, of which every third has an eQTL two variants away, in another gene."""

    def __init__(self, folder):
        self.panel = panel = Panel(7, n_samples=300, n_variants=900)
        self.folder, rng = folder, np.random.default_rng(8)
        self.causes = [panel.common(row) for row in range(12, 890, 30)]
        self.rows = [cause + 2 for cause in self.causes]
        panel.genes["gene_id"] = [f"ENSG{row:011d}" for row in range(900)]
        panel.genes = panel.genes.assign(score=0, strand="+", gene_type="protein_coding")
        panel.add_trait("HDL", {self.causes[3]: 0.7})
        panel.add_trait("LDL", {self.causes[4]: 0.7})
        self.files = panel.write(folder)
        columns = ["chrom", "start", "end", "name", "score", "strand", "gene_type", "gene_id"]
        genes = panel.genes[columns].rename(columns={"chrom": "#chrom"})
        genes.to_csv(self.files["genes"], sep="\t", index=False)
        self.covariates = pd.DataFrame(rng.normal(size=(3, 300)), ["PC1", "PC2", "PC3"], panel.ids)
        self.covariates.rename_axis("id").to_csv(folder / "covariates.txt", sep=" ")
        values = rng.normal(size=(30, 300)) + self.covariates.iloc[0].to_numpy()
        values[::3] += [0.8 * standardised(panel.dosages[row]) for row in self.causes[::3]]
        values[6, :9] = np.nan
        self.names = [f"ENSG{row:011d}.4" for row in self.rows]
        self.values = pd.DataFrame(values, self.names, panel.ids)
        self.inputs = self.files | {
            "phenotypes": self.write("expression.bed.gz"),
            "covariates": folder / "covariates.txt",
            **QUICK,
        }

    def bed(self, strand=True):
        places = self.panel.variants.iloc[self.rows]
        end = places["position"].to_numpy()
        table = {"#chr": "chr" + places["chrom"].to_numpy(), "start": end - 1, "end": end}
        table |= {"id": self.names, **({"group": ".", "strand": "+"} if strand else {})}
        return pd.DataFrame(table, self.names).join(self.values.iloc[:, ::-1])

    def write(self, name, table=None):
        table = self.bed() if table is None else table
        table.to_csv(self.folder / name, sep="\t", index=False, na_rep="NA")
        return self.folder / name


@pytest.fixture(scope="session")
def expression_study(tmp_path_factory):
    return ExpressionStudy(tmp_path_factory.mktemp("expression"))


@pytest.fixture(scope="session")
def cis_run(expression_study):
    return gwfm.run(**expression_study.inputs, out=expression_study.folder / "cis")


@pytest.fixture(scope="session")
def trait_run(expression_study):
    return gwfm.run(**expression_study.files, **QUICK, out=expression_study.folder / "traits")
