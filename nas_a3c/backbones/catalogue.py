"""The pretrained networks that a design may start with. A new one is a row of `BACKBONES`."""

from dataclasses import dataclass

from nas_a3c.backbones.folded import Family
from nas_a3c.backbones.mobile import Mobile, Plain, Row, Universal, repeated
from nas_a3c.backbones.resnet import ResNet
from nas_a3c.backbones.transformer import Transformer
from nas_a3c.layers.choices import Choice

AUTO, NONE = "auto", "none"
"""These values of --pretrained let the search choose a backbone, or start from nothing."""

_ON_IMAGENET = (
    "Apache-2.0, though timm's author holds that ImageNet's non-commercial terms may apply"
)


@dataclass(frozen=True)
class Backbone:
    repository: str
    revision: str
    sha256: str
    licence: str
    family: Family
    cuts: tuple[int, ...]
    """A search may cut the network after so many stages, fewest first."""
    finest: int = 256
    """Pictures with longer sides than this gain the network little."""
    survives_int8: bool = True
    """Whether it keeps its accuracy in int8, as `benchmarks/backbone_exports.py` measures."""

    @property
    def can_be_carved(self) -> bool:
        return not self.family.has_token

    @property
    def source(self) -> str:
        return f"https://huggingface.co/{self.repository}/tree/{self.revision}"


_MOBILENET_V3_SMALL = (
    (Row(3, 2, 16, 16, 8, "relu"),),
    (Row(3, 2, 72, 24, 0, "relu"), Row(3, 1, 88, 24, 0, "relu")),
    (Row(5, 2, 96, 40, 24), Row(5, 1, 240, 40, 64), Row(5, 1, 240, 40, 64)),
    (Row(5, 1, 120, 48, 32), Row(5, 1, 144, 48, 40)),
    (Row(5, 2, 288, 96, 72), Row(5, 1, 576, 96, 144), Row(5, 1, 576, 96, 144)),
)
_MOBILENET_V2 = repeated(
    32,
    *((1, 3, 1, 1, 16), (2, 3, 2, 6, 24), (3, 3, 2, 6, 32), (4, 3, 2, 6, 64)),
    *((3, 3, 1, 6, 96), (3, 3, 2, 6, 160), (1, 3, 1, 6, 320)),
)
_MOBILENET_V4_SMALL = (
    (Plain(3, 2, 32), Plain(1, 1, 32)),
    (Plain(3, 2, 96), Plain(1, 1, 64)),
    (Universal(5, 5, 2, 192, 96), *[Universal(0, 3, 1, 192, 96)] * 4, Universal(3, 0, 1, 384, 96)),
    (
        *(Universal(3, 3, 2, 576, 128), Universal(5, 5, 1, 512, 128)),
        *(Universal(0, 5, 1, 512, 128), Universal(0, 5, 1, 384, 128)),
        *(Universal(0, 3, 1, 512, 128), Universal(0, 3, 1, 512, 128)),
    ),
)
_EFFICIENTNET_B0 = (
    *((1, 3, 1, 1, 16), (2, 3, 2, 6, 24), (2, 5, 2, 6, 40), (3, 3, 2, 6, 80)),
    *((3, 5, 1, 6, 112), (4, 5, 2, 6, 192), (1, 3, 1, 6, 320)),
)

BACKBONES = {
    "dinov2": Backbone(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        "Apache-2.0",
        Transformer((4, 2, 2, 2, 2), width=384, heads=6),
        cuts=(1, 2, 3, 4, 5),
        finest=224,
        survives_int8=False,
    ),
    "efficientnet": Backbone(
        "timm/efficientnet_b0.ra_in1k",
        "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
        _ON_IMAGENET,
        Mobile(32, repeated(32, *_EFFICIENTNET_B0, squeeze=4), ("conv_head", "bn2", 1280), "silu"),
        cuts=(3, 4),
        survives_int8=False,
    ),
    "mobilenetv2": Backbone(
        "timm/mobilenetv2_100.ra_in1k",
        "5afa12513b048c79b9147a5d210e9bdc50035481",
        "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
        _ON_IMAGENET,
        Mobile(32, _MOBILENET_V2, ("conv_head", "bn2", 1280), "relu6"),
        cuts=(3, 4),
    ),
    "resnet18": Backbone(
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        _ON_IMAGENET,
        ResNet((2, 2, 2, 2)),
        cuts=(2, 3, 4),
    ),
    "mobilenetv3": Backbone(
        "timm/mobilenetv3_small_100.lamb_in1k",
        "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
        "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
        _ON_IMAGENET,
        Mobile(
            16,
            _MOBILENET_V3_SMALL,
            ("blocks.5.0.conv", "blocks.5.0.bn1", 576),
            "hard_silu",
            gates=("relu", "hard_sigmoid"),
        ),
        cuts=(3, 4),
        survives_int8=False,
    ),
    "efficientnet-lite": Backbone(
        "timm/efficientnet_lite0.ra_in1k",
        "29046ba6cc39eacfd5c7e6ffc1ae6188cfaa7609",
        "96c33bc4ce15e6f834b0f7da41d4bae33547fff1e88e0ba1e812a148693d5dd4",
        _ON_IMAGENET,
        Mobile(32, repeated(32, *_EFFICIENTNET_B0), ("conv_head", "bn2", 1280), "relu6"),
        cuts=(3, 4),
    ),
    "mobilenetv4": Backbone(
        "timm/mobilenetv4_conv_small.e2400_r224_in1k",
        "331fb803779522b685cf942e15f914fb6741c1eb",
        "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
        _ON_IMAGENET,
        Mobile(32, _MOBILENET_V4_SMALL, ("blocks.4.0.conv", "blocks.4.0.bn1", 960), "relu"),
        cuts=(3, 4),
    ),
}
"""A search that uses a backbone whole tries them in this order."""


def cuts_of(name: str) -> tuple[Choice, ...]:
    return tuple(Choice.of(name, stages=stages) for stages in BACKBONES[name].cuts)
