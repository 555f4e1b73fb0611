import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nas_a3c import InputError
from nas_a3c.evaluator.builder import classifier
from nas_a3c.evaluator.fitting import fit_block
from nas_a3c.inputs import InputSpec
from nas_a3c.layers.choices import Choice, parse_choice
from nas_a3c.layers.fixed import Kernels, Share
from nas_a3c.layers.front_ends import front_end
from nas_a3c.space.definition import read_definition
from nas_a3c.space.design import Design
from nas_a3c.space.given import GivenDesign
from nas_a3c.space.moves.branching import BranchSpace, default_branches, front_ends
from nas_a3c.space.network import Task
from nas_a3c.targets import Classes

INPUTS = InputSpec((101, 2), "float32", "none", mean=(0, 0), deviation=(1, 1))
DEFINITION = read_definition("conv")
TASK = Task(
    INPUTS, Classes(3), DEFINITION, Design.parse("raw | scale | empty | pooled | augment"), False
)
VIEWS = [view for each in front_ends(101, None) for view in each]
SPACE = BranchSpace(INPUTS, VIEWS, (8, 16), lambda branch: True)
TRAINED = "raw > learned(stride=2, width=8) > conv(kernel=3x1, width=8) > pooled"


@st.composite
def branches(draw):
    decisions = ()
    for step in range(SPACE.depth):
        allowed = np.flatnonzero(SPACE.allowed(decisions)).tolist()
        decisions += (SPACE.choices(step)[draw(st.sampled_from(allowed))],)
    return SPACE.branch(decisions)


@given(st.lists(branches(), min_size=1, max_size=4), st.booleans())
def test_any_branches_on_offer_parse_back_and_pass_as_typed(chosen, has_trained):
    design = Design(tuple(chosen), Choice.of("solved", centres=7))
    text = str(design).replace(" |", f" + {TRAINED} |" if has_trained else " |", 1)
    assert Design.parse(text).fixed == design.branches
    assert GivenDesign(text, DEFINITION).network(TASK).name == text


@pytest.mark.parametrize("head", ["solved", "solved(centres=7)"])
def test_counts_are_those_of_the_model_which_shares_equal_front_ends(head):
    fixed = " + ".join(map(str, default_branches(INPUTS, VIEWS[:7], 8)[:14]))
    network = TASK.named(f"{fixed} + slope > levels(segments=3) + {TRAINED} | {head} | augment")
    model, flops = classifier(network), 0
    for layer in model.layers:
        if hasattr(layer, "kernel"):
            flops += 2 * np.prod(layer.kernel.shape) * np.prod(layer.output.shape[1:-1], dtype=int)
    assert (network.cost.params, network.cost.flops) == (model.count_params(), flops)
    assert sum(type(each).__name__ == "LayerNormalization" for each in model.layers) == 1


def through(blocks, values):
    for block in blocks:
        values = fit_block(block, values, 0).sample
    return values


def test_bands_are_the_log_power_of_tapered_frames():
    signals = np.random.default_rng(0).normal(size=(4, 101, 1, 2))
    found = through(front_end(parse_choice("bands(count=9, hop=8, window=16)"))[:3], signals)
    frames = np.lib.stride_tricks.sliding_window_view(signals, 16, axis=1)[:, ::8]
    power = np.abs(np.fft.rfft(frames * np.hanning(18)[1:-1], norm="ortho")) ** 2
    np.testing.assert_allclose(found, power.reshape(4, 11, 1, 18), rtol=1e-3, atol=1e-5)


def test_a_spectrum_peaks_at_each_channels_own_frequency():
    tones = np.sin(2 * np.pi * np.arange(101)[:, None] * np.array([5, 12]) / 32)[None, :, None]
    found = through(front_end(parse_choice("spectrum(window=32)"))[:3], tones)
    assert found[0, :, 0].argmax(axis=0).tolist() == [5, 12]


@pytest.mark.parametrize(("dilation", "step"), [(1, 1), (4, 2), (1, 4)])
def test_biases_spread_the_kernels_over_the_datas_own_range(dilation, step):
    signals = 300 + 0.5 * np.random.default_rng(0).normal(size=(20, 4000, 1, 3)).cumsum(axis=1)
    shares = through([Kernels(64, 9, dilation, step), Share()], signals).mean(axis=0)
    assert 0.35 < np.median(shares) < 0.65
    assert shares.min() < 0.2 < 0.8 < shares.max()


def test_windows_follow_the_sample_rate_where_it_is_known():
    def middle(steps, rate):
        return next(each for each in front_ends(steps, rate)[0] if each.kind == "bands")

    assert [middle(48_000, rate)["window"] for rate in (None, 8_000, 16_000)] == [256, 256, 512]
    assert middle(48_000, 16_000)["knee"] == pytest.approx(700 / 8_000, abs=0.001)
    assert middle(400, 50)["window"] == middle(400, None)["window"] == 32


@pytest.mark.parametrize(
    ("text", "message", "marked"),
    [
        ("slop > peaks", "no front end called 'slop'", "slop"),
        ("raw > kernels(size=3) > peaks", "kernels needs count", "kernels(size=3)"),
        ("raw > peaks + spectrum(window=512) > peaks", "needs 512 steps", "spectrum(window=512)"),
        (TRAINED, "beside fixed ones", "raw"),
    ],
)
def test_a_mistake_in_a_typed_branch_is_pointed_at(text, message, marked):
    with pytest.raises(InputError, match=message) as caught:
        GivenDesign(f"{text} | solved | augment", DEFINITION).network(TASK)
    *_, line, marks = str(caught.value).splitlines()
    assert line[marks.index("^") : len(marks)] == marked


def test_a_users_channels_first_does_not_reach_the_model():
    from nas_a3c.frameworks import keras

    network = TASK.named(f"bands(count=4, hop=8, window=16) > peaks + {TRAINED} | solved | augment")
    keras.config.set_image_data_format("channels_first")
    try:
        assert classifier(network).count_params() == network.cost.params
        assert keras.config.image_data_format() == "channels_first"
    finally:
        keras.config.set_image_data_format("channels_last")
