import logging
import os
import sys
import warnings
from contextlib import ExitStack

import pytest

from nas_a3c.quiet import STDERR, quiet, silenced


def settings():
    return sys.stdout, sys.stderr, logging.root.manager.disable, list(warnings.filters)


@pytest.mark.parametrize("other", [quiet, lambda: silenced(STDERR)])
def test_output_returns_when_quiet_spells_overlap_as_those_of_two_threads_do(capfd, other):
    before = settings()
    with ExitStack() as second:
        with quiet():
            second.enter_context(other())
        os.write(STDERR, b"dropped")
    os.write(STDERR, b"shown")
    assert (capfd.readouterr().err, settings()) == ("shown", before)


def test_output_returns_after_an_error(capfd):
    before = settings()
    with pytest.raises(KeyError), quiet():
        raise KeyError
    os.write(STDERR, b"shown")
    assert (capfd.readouterr().err, settings()) == ("shown", before)
