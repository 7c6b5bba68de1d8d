"""Writing an undirected graph as GraphML."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def graphml_bytes(
    nodes: Sequence[Mapping[str, Any]], edges: Mapping[tuple[int, int], Mapping[str, Any]]
) -> bytes:
    """Edges name nodes by their place in `nodes`. Missing attributes are left out."""
    graph: nx.Graph[str] = nx.Graph()
    graph.add_nodes_from((f"n{index}", _plain(node)) for index, node in enumerate(nodes))
    graph.add_edges_from((f"n{x}", f"n{y}", _plain(edge)) for (x, y), edge in edges.items())
    content = io.BytesIO()
    nx.write_graphml_xml(graph, content)
    return content.getvalue()


def _plain(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _plain_value(value) for name, value in attributes.items() if pd.notna(value)}


def _plain_value(value: Any) -> Any:
    if isinstance(value, str):
        return _NOT_XML.sub(" ", value)
    return value.item() if isinstance(value, np.generic) else value
