"""The public names. docs/api.md describes them."""

from gwfm.config.run import RunSettings as RunSettings
from gwfm.errors import GwfmError as GwfmError, InputError as InputError
from gwfm.pipeline.colocalize.api import colocalize as colocalize
from gwfm.pipeline.core.importing import import_genotypes as import_genotypes
from gwfm.pipeline.crosses.probabilities import founder_probabilities as founder_probabilities
from gwfm.pipeline.graph.api import graph as graph
from gwfm.pipeline.graph.query import query as query
from gwfm.pipeline.jobs.cancel import cancel as cancel
from gwfm.pipeline.jobs.status import Status as Status, status as status
from gwfm.pipeline.jobs.submit import submit as submit
from gwfm.pipeline.locus.api import FinemapResult as FinemapResult, finemap as finemap
from gwfm.pipeline.report.api import figures as figures, report as report
from gwfm.pipeline.run.api import plan as plan, run as run
from gwfm.pipeline.run.export import export as export
from gwfm.pipeline.run.merge import merge as merge
from gwfm.pipeline.run.result import RunResult as RunResult
from gwfm.pipeline.simulate.api import simulate as simulate
from gwfm.pipeline.simulate.demo import demo as demo
from gwfm.pipeline.simulate.score import score as score
from gwfm.store.genotypes.reader import open_store as open_store
