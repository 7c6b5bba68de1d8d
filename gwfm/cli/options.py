"""Options that several commands take. None means not given, so a config file can supply it."""

from typing import Annotated, Any

from typer import Option


def option(metavar: str, text: str, *names: str) -> Any:
    return Option(None, *names, metavar=metavar, help=text)


def flag(names: str, text: str) -> Any:
    return Option(None, names, help=text)


Genotypes = Annotated[
    list[str] | None,
    Option(
        metavar="FILE",
        help="PLINK bed or pgen, VCF, BCF, VCF Zarr, BGEN, HapMap, BIMBAM, .ped, .raw, a marker "
        "matrix, a cross of R/qtl's or R/qtl2's, or a gwfm store. Repeat it, or quote a "
        "pattern, for several files.",
    ),
]
Positions = Annotated[
    str | None,
    Option(metavar="FILE", help="Positions in bases, for a marker matrix, BIMBAM or a cross."),
]
Phenotypes = Annotated[str | None, Option(metavar="FILE", help="Table of sample ids and traits.")]
Covariates = Annotated[
    str | None, Option(metavar="FILE", help="Table of sample ids and covariates.")
]
Covariate = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="A covariate column; repeatable. Default: every column of --covariates.",
    ),
]
Genes = Annotated[str | None, Option(metavar="FILE", help="Genes as GFF3, GTF, refFlat or BED.")]
GeneType = Annotated[
    list[str] | None,
    Option(
        metavar="TYPE", help="A gene type to keep, or 'all'; repeatable. Default: protein_coding."
    ),
]
Out = Annotated[str | None, Option(metavar="DIR", help="Folder for the results.")]
Config = Annotated[
    str | None, Option(metavar="TOML", help="Settings file. Flags override what it says.")
]
Workers = Annotated[
    int | None, Option(metavar="N", help="Local workers, of one core each. Default: every core.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
Dashboard = Annotated[
    bool | None, Option("--dashboard", help="Serve Dask's dashboard on this machine.")
]
Seed = Annotated[int | None, Option(metavar="N", help="Seed of every random choice. Default: 1.")]
DryRun = Annotated[
    bool, Option("--dry-run", help="Check the inputs, print the plan and write nothing.")
]
Quiet = Annotated[bool, Option("--quiet", help="Print only errors.")]
Missing = Annotated[
    list[str] | None,
    Option(metavar="VALUE", help="A code for missing values, such as -9, or 'none'; repeatable."),
]
Categorical = Annotated[
    list[str] | None,
    Option(
        metavar="NAME", help="A covariate whose numbers are labels, as for batches; repeatable."
    ),
]
Founders = Annotated[
    str | None,
    Option(metavar="FILE", help="The founders' genotypes, to take --genotypes as a cross."),
]
GeneticMap = Annotated[
    str | None, Option(metavar="FILE", help="Centimorgans along the genome, for --founders.")
]
CrossType = Annotated[
    str | None,
    Option(metavar="TYPE", help="As in R/qtl2, such as f2, risib, do, hs or magic19."),
]
CrossInfo = Annotated[
    str | None,
    Option(metavar="N|FILE", help="Generations of breeding, or R/qtl2's cross_info as a table."),
]
FounderVariants = Annotated[
    str | None,
    Option(metavar="FILE", help="The founders' sequence variants: VCF, or R/qtl2's SQLite."),
]
GenotypeError = Annotated[
    float | None, Option(metavar="P", help="Of a cross's calls. Default: 0.002.")
]
Report = Annotated[bool, Option("--report/--no-report", help="Write report.html.")]
