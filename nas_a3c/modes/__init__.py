"""The kinds of search. Each names its starts and its moves, and a method finishes its winner."""

from nas_a3c.modes.branch import Branching
from nas_a3c.modes.carve import Carve
from nas_a3c.modes.carve_backbone import CarveBackbone
from nas_a3c.modes.carve_model import CarveModel
from nas_a3c.modes.edit import Editing
from nas_a3c.modes.given import Given
from nas_a3c.modes.grow import Growing
from nas_a3c.modes.transfer import Transfer
from nas_a3c.run.mode import Mode

MODES: dict[str, type[Mode]] = {
    "branch": Branching,
    "carve": Carve,
    "carve backbone": CarveBackbone,
    "carve model": CarveModel,
    "edit": Editing,
    "given": Given,
    "grow": Growing,
    "transfer": Transfer,
}
"""Each mode, by the name that runs store."""
