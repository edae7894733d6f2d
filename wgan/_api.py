"""The public names. Each function stands in the file of its command."""

from components.registry.results import Promotion as Promotion
from components.registry.results import Rejection as Rejection
from components.registry.results import Rollback as Rollback
from components.registry.results import Status as Status
from components.results import RunRecord as RunRecord
from components.results.utility import Utility as Utility
from pipeline.commands.data import Data as Data
from pipeline.commands.data import data as data
from pipeline.commands.export import Export as Export
from pipeline.commands.export import export as export
from pipeline.commands.gate import GateResult as GateResult
from pipeline.commands.gate import gate as gate
from pipeline.commands.promote import promote as promote
from pipeline.commands.reject import reject as reject
from pipeline.commands.rollback import rollback as rollback
from pipeline.commands.run import run as run
from pipeline.commands.sample import Samples as Samples
from pipeline.commands.sample import sample as sample
from pipeline.commands.score import Score as Score
from pipeline.commands.score import score as score
from pipeline.commands.status import status as status
from pipeline.commands.utility import utility as utility
from trainer.common.errors import InputError as InputError
from trainer.common.errors import WganError as WganError
