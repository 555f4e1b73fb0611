"""Every setting of the strategies. Importing this is cheap, so that `--help` can."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

StrategyName = Literal["actor-critic", "random", "evolution", "tpe"]
ActionKind = Literal["discrete", "continuous"]
PolicyName = Literal["mlp", "lstm", "hierarchical"]
UpdateMode = Literal["a3c", "a2c", "ga3c"]


class ControllerSettings(BaseModel):
    """How architectures are proposed, and how the controller learns from their scores."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    strategy: StrategyName = Field(
        default="actor-critic", description="What proposes architectures."
    )
    actions: ActionKind = Field(
        default="discrete",
        description="Pick each layer from a list, or draw its options from Gaussians.",
    )
    policy: PolicyName = Field(default="mlp", description="The controller's network.")
    update: UpdateMode = Field(
        default="a3c", description="How the workers' experience reaches the central network."
    )
    guide: bool = Field(
        default=True,
        description="Rehearse against a model of the scores so far, and screen proposals with it.",
    )

    discount: float = Field(
        default=1.0, gt=0, le=1, description="The weight of a reward that comes one step later."
    )
    steps_per_update: int | None = Field(
        default=None,
        ge=1,
        description="Steps that an unguided worker plays per hand-over; by default, one episode.",
    )
    actor_learning_rate: float = Field(
        default=0.003, gt=0, description="The actor's first learning rate, without the guide."
    )
    critic_learning_rate: float = Field(
        default=0.005, gt=0, description="The critic's first learning rate."
    )
    anneal_to: float = Field(
        default=0.5,
        ge=0,
        le=1,
        description="The share of each learning rate that is left when the budget ends.",
    )
    entropy_bonus: float = Field(
        default=0.05, ge=0, description="The weight of the policy's entropy, without the guide."
    )
    max_gradient_norm: float = Field(
        default=5.0, gt=0, description="Longer gradients are scaled down to this length."
    )
    epsilon: float = Field(
        default=0.05,
        ge=0,
        le=1,
        description="The chance of a uniformly random action at the start.",
    )
    final_epsilon: float = Field(
        default=0.01,
        ge=0,
        le=1,
        description="The chance of a random action when the budget ends, if below the first.",
    )
    start_depth: int | None = Field(
        default=None,
        ge=1,
        description="Start with this many layers, and reach the maximum at half the budget.",
    )
    failure_penalty: float = Field(
        default=0.05, ge=0, description="What a child that fails by its own fault costs."
    )
    greedy_every: int = Field(
        default=10,
        ge=0,
        description="Every this many episodes, one plays the policy's favourite; 0 for never.",
    )
    freeze_controller: bool = Field(
        default=False, description="Propose with the controller as it is, and never update it."
    )

    agents: int = Field(
        default=3, ge=2, le=16, description="Agents under the hierarchical policy's manager."
    )
    max_staleness: int = Field(
        default=16,
        ge=0,
        description="Under a3c, a gradient that is more updates old than this is computed anew.",
    )
    ga3c_trainers: int = Field(default=1, ge=1, description="Under ga3c, the trainer threads.")
    ga3c_min_batch: int = Field(
        default=16, ge=1, description="Under ga3c, the fewest steps in one update."
    )
    ga3c_queue: int = Field(
        default=8, ge=1, description="Under ga3c, the hand-overs that may wait for a trainer."
    )

    rehearsals: int = Field(
        default=4, ge=1, description="Batches of imagined episodes before each real one."
    )
    rehearsal_batch: int = Field(
        default=64, ge=2, description="Imagined episodes in each rehearsal."
    )
    rehearsal_learning_rate: float = Field(
        default=0.015, gt=0, description="The actor's first learning rate, with the guide."
    )
    rehearsal_entropy_bonus: float = Field(
        default=0.3, ge=0, description="The weight of the policy's entropy, with the guide."
    )
