"""The kinds of search. Each is a `Mode`, with its own plan and its own stored notes."""

from nas_a3c.modes.branch.mode import Branching
from nas_a3c.modes.edit.mode import Editing
from nas_a3c.modes.given import Given
from nas_a3c.modes.grow.mode import Growing
from nas_a3c.modes.transfer.mode import Transfer
from nas_a3c.run.session import Modes

MODES: Modes = {
    "branch": Branching,
    "grow": Growing,
    "transfer": Transfer,
    "given": Given,
    "edit": Editing,
}
