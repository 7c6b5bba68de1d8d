"""What a page needs of a `gwfm graph` run."""

import io
from dataclasses import dataclass

import networkx as nx
import pandas as pd

from gwfm.errors import InputError
from gwfm.io.text.tsv import read_tsv
from gwfm.store.runs.folder import Record, RunFolder
from gwfm.store.runs.results import Row

TABLES = ("associations", "genes", "links", "interactions", "distributions")
_GRAPH = "graph.graphml"


@dataclass(frozen=True)
class GraphFindings:
    """`roles` gives each person-level variable's kind. `in_ld` has pairs of variants."""

    record: Record
    tables: dict[str, list[Row]]
    roles: dict[str, str]
    in_ld: list[tuple[str, str]]

    @property
    def is_averaged(self) -> bool:
        return bool(self.record["settings"]["scoring"] == "averaged")

    def selected(self, table: str) -> list[Row]:
        return [row for row in self.tables[table] if row["selected"]]


def read_graph_findings(folder: RunFolder, record: Record) -> GraphFindings:
    names = [*(f"{table}.tsv" for table in TABLES), _GRAPH]
    absent = sorted(set(names).difference(folder.names()))
    if absent or "outcomes" not in record:
        cause = f"lacks {', '.join(absent)}" if absent else "holds a run that has not finished"
        raise InputError(f"{folder.url} {cause}. Repeat its `gwfm graph` command.")
    frames = {table: read_tsv(folder.read_bytes(f"{table}.tsv")) for table in TABLES}
    # Earlier releases wrote neither.
    for column in {"description", "synonyms"}.difference(frames["genes"].columns):
        frames["genes"][column] = ""
    groups = frames["associations"].groupby(["outcome", "group"])["variant"]
    frames["associations"]["alternatives"] = groups.transform("size") - 1
    graph = nx.read_graphml(io.BytesIO(folder.read_bytes(_GRAPH)))
    nodes = graph.nodes
    roles = {node["label"]: node["kind"] for node in nodes.values() if node["kind"] != "variant"}
    in_ld = [
        (nodes[first]["label"], nodes[second]["label"])
        for first, second, edge in graph.edges(data=True)
        if edge["kind"] == "ld"
    ]
    tables = {name: _rows(frame) for name, frame in frames.items()}
    return GraphFindings(record, tables, roles, in_ld)


def _rows(frame: pd.DataFrame) -> list[Row]:
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return [{str(name): value for name, value in row.items()} for row in rows]
