"""What trainers run on, told by what a step and a compilation cost there."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nas_a3c.evaluator.jobs import Calibration
from nas_a3c.layers.cost import Cost, Speed

DOUBLING = 1.7
"""How many times faster one network trains with twice the cores."""

RESTART_SECONDS = 7.0
"""It takes this long to replace the trainers by one with all the cores."""

RESTART_GAIN = 1.2
"""A restart must promise this gain, as its time varies and `DOUBLING` is a guess."""

BUILDING_SECONDS = 1.0

GPU_BATCH = 512


@dataclass(frozen=True)
class Device:
    """The speed of the trainers' hardware. The defaults are those of two x86 cores."""

    speed: Speed = Speed()  # noqa: RUF009 (it is frozen)
    speedup: float = DOUBLING
    """How many times faster one trainer is with all the cores."""
    gpus: int = 0

    @classmethod
    def expected(cls, cores: int, has_gpu: bool) -> "Device":
        """Guess the device, for what must be settled before any trainer has been timed."""
        if has_gpu:
            return cls(Speed(1.8e-13, 1.8e-10, winograd=False), 1, 1)
        return cls(speedup=DOUBLING ** math.log2(cores))

    @classmethod
    def measured(cls, trainers: Sequence[Calibration], is_local: bool) -> "Device":
        gpus = len({each.card for each in trainers if each.gpu})
        if not (speeds := [each.speed for each in trainers if each.speed]):
            return cls(gpus=gpus)
        speed = replace(
            speeds[0],
            seconds_per_flop=statistics.median(each.seconds_per_flop for each in speeds),
            seconds_per_value=statistics.median(each.seconds_per_value for each in speeds),
        )
        doublings = (len(trainers) - 1).bit_length() if is_local and not gpus else 0
        return cls(speed, DOUBLING**doublings, gpus)

    @property
    def is_timed(self) -> bool:
        return self.speed != Speed()

    @property
    def batch(self) -> int:
        """The smallest batch that keeps the device busy."""
        return GPU_BATCH if self.gpus else 128

    @property
    def setup_seconds(self) -> float:
        return BUILDING_SECONDS + self.speed.compile_seconds

    def forward_seconds(self, cost: Cost) -> float:
        """Estimate one input's forward pass, which costs a third of a training step."""
        return self.speed.seconds(cost) / 3

    def slowdown(self, trainers: int) -> float:
        """Say how many times longer a step takes while these trainers take turns on the GPUs."""
        return max(1, trainers / self.gpus) if self.gpus else 1

    def gains_by_restart(self, seconds: float) -> bool:
        """Whether a training of so long should begin by giving one trainer all the cores."""
        return (seconds - RESTART_SECONDS) * self.speedup > RESTART_GAIN * seconds

    def work(self, seconds: float) -> float:
        """Convert a training's seconds on the clock to seconds of work at `speed`."""
        restarted = (seconds - RESTART_SECONDS) * self.speedup
        return restarted if self.gains_by_restart(seconds) else seconds
