"""Reading each kind of parent: a pretrained backbone, or a network of the run's own."""

from dataclasses import replace

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.backbones.folded import Normalisation
from nas_a3c.backbones.pretrained import Pretrained
from nas_a3c.evaluator.builder import assemble
from nas_a3c.evaluator.carving.reading import read
from nas_a3c.evaluator.carving.weights import NodeWeights, by_node
from nas_a3c.files import unpack
from nas_a3c.frameworks import keras, layer_defaults
from nas_a3c.layers.ends import Chain
from nas_a3c.layers.graph import Graph
from nas_a3c.space.network import Network

SIDE = 256
"""The graph is read at this side, which every stride divides."""


def of_backbone(
    file: Pretrained, stages: int, colours: int, outputs: int
) -> tuple[Graph, NodeWeights]:
    """Read so many stages of a backbone, with a head that is still to be solved.

    The first convolution reads the raw pixels, and no map is copied to be padded. That saves
    RAM. It moves the maps by half a cell and changes their edges, which the head hardly notices.
    """
    first, *others = BACKBONES[file.backbone].family.stages()
    assert isinstance(first, Chain)
    published, pixels = file.layer_weights((SIDE, SIDE)), keras.Input((SIDE, SIDE, 3))
    with layer_defaults("float32"):
        whole = keras.Model(pixels, Chain((*first.blocks[1:], *others[:stages])).build(pixels))
        side = SIDE // 2 ** (stages + 1)
        # A stage ends in a narrow sum, and the wide layer that follows shows far more.
        last = next(e for e in whole.layers[::-1] if _activates(e) and e.output.shape[1] == side)
        features = keras.layers.GlobalAveragePooling2D()(last.output)
        model = keras.Model(pixels, keras.layers.Dense(outputs, name="head")(features))
    for layer in model.layers[:-1]:
        if layer.weights:
            layer.set_weights(published[layer.name])
    graph, weights = read(model)
    graph = _unpadded(graph)
    given, stem, *_ = graph.nodes
    kernel, bias = weights[stem.name]
    weights[stem.name] = Normalisation().folded_into(kernel, bias, colours)
    sizes = [colours if n in given.groups else size for n, size in enumerate(graph.sizes)]
    # The first stage finds edges, which suit any photo, and its large maps are slow to train.
    nodes = [e._replace(learns=not e.places or e.places[0] < SIDE // 4) for e in graph.nodes]
    return Graph(tuple(nodes), tuple(sizes), graph.free), weights


def of_network(network: Network, weights: bytes | None) -> tuple[Graph, NodeWeights]:
    """Read a trained network from its stem's first layer on. Without weights it is a new one."""
    entry, (first, *others) = network.task.entry(network.design), network.sections()
    if first.name != entry.name:  # The entry has taken the stem's scaling and its view.
        assert isinstance(first.block, Chain)
        others.insert(0, replace(first, block=Chain(first.block.blocks[2:])))
    with layer_defaults("float32"):
        before = assemble([entry], network.task.inputs.grid)
        built = assemble(others, entry.block.cost(network.task.inputs.grid).shape)
    if weights:
        for part in (before, built):
            part.load(unpack(weights))
    graph, found = read(built.model)
    return graph, by_node(before.weights()) | found


def _activates(layer: keras.Layer) -> bool:
    activation = getattr(layer, "activation", keras.activations.linear)
    return isinstance(layer, keras.layers.ReLU) or activation is not keras.activations.linear


def _unpadded(graph: Graph) -> Graph:
    pads = {node.name: node.inputs for node in graph.nodes if node.label.endswith("_pad")}
    nodes = []
    for node in graph.nodes:
        if source := next(filter(None, map(pads.get, node.inputs)), None):
            window = node.window._replace(padding="same")
            node = node._replace(inputs=source, window=window)
            node = node._replace(call=node.call.replace('"valid"', '"same"'))
        if node.name not in pads:
            nodes.append(node)
    return replace(graph, nodes=tuple(nodes))
