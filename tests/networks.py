"""Tasks and networks from a few words."""

from nas_a3c.inputs import InputSpec
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.ends import Scaling, head
from nas_a3c.space.definition import read_definition
from nas_a3c.space.design import Design
from nas_a3c.space.network import Task
from nas_a3c.targets import Classes

PIXELS = Scaling(InputSpec((8, 8, 1)))


def pooled_head(classes):
    return head(Choice("pooled"), classes)


def task(space="conv", shape=(8, 8, 1), classes=10, stride=1, metric="accuracy", **changes):
    definition = read_definition(space).model_copy(update=changes)
    stem = f"whiten(stride={stride})" if definition.stem == "whiten" else definition.stem
    view = f"picture(size={shape[0]}x{shape[1]})"
    base = Design.parse(f"{view} | {stem} | empty | pooled | augment(flip=false, shift=0)")
    return Task(InputSpec(shape), Classes(classes, metric), definition, base)
