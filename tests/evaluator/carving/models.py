"""Small Keras models with seeded weights, and the steps from one to a built child."""

import numpy as np
from hypothesis import strategies as st

from nas_a3c.evaluator.builder import assemble
from nas_a3c.evaluator.carving.weights import numbered
from nas_a3c.frameworks import keras
from nas_a3c.layers import nodes

layers = keras.layers


def seeded(model, seed=0):
    """Leave no weight at a value that would hide a mistake. Some norms turn their order round."""
    rng = np.random.default_rng(seed)
    for weight in model.weights:
        if weight.name in ("gamma", "moving_variance"):
            signs = rng.choice([-1, 1], weight.shape) if weight.name == "gamma" and seed % 2 else 1
            weight.assign(signs * rng.uniform(0.5, 1.5, weight.shape))
        elif weight.name not in ("mean", "variance", "count"):
            fan_in = np.prod(weight.shape[:-1]) if weight.ndim > 1 else 50
            weight.assign(rng.normal(0, (1.5 / fan_in) ** 0.5, weight.shape))
    return model


def inputs_for(model, count=16, seed=0):
    return np.random.default_rng(seed).normal(size=(count, *model.input_shape[1:])).astype("f4")


def built(graph, weights):
    child = assemble(nodes.sections(graph), graph.shape(graph.nodes[0]))
    child.load(numbered(weights))
    return child.model


def assert_close(actual, expected, share=1e-4):
    expected = np.asarray(expected)
    np.testing.assert_allclose(actual, expected, atol=share * max(1, np.abs(expected).max()))


def layer(x, kind, *arguments, **options):
    """Apply the 1-D or the 2-D layer of this kind, as suits the tensor."""
    return getattr(layers, f"{kind}{len(x.shape) - 2}D")(*arguments, **options)(x)


def conv(x, width, size=3, **options):
    return layer(x, "Conv", width, size, **{"padding": "same"} | options)


def normed(x, width):
    return layers.ReLU()(layers.BatchNormalization()(conv(x, width, use_bias=False)))


def residual(x, width):
    return layers.ReLU()(layers.Add()([x, conv(normed(x, width), x.shape[-1])]))


def excited(x, width, keepdims=True):
    gate = layers.Dense(width, activation="relu")(
        layer(x, "GlobalAveragePooling", keepdims=keepdims)
    )
    return layers.Multiply()([x, layers.Dense(x.shape[-1], activation="sigmoid")(gate)])


def nested(x, width):
    inner = keras.Input(x.shape[1:])
    return keras.Sequential([keras.Model(inner, residual(inner, width)), layers.Dropout(0.5)])(x)


def shared(x, width):
    twice = layers.Dense(x.shape[-1], activation="tanh")
    return twice(twice(x))


BLOCKS = {
    "normed": normed,
    "residual": residual,
    "excited": excited,
    "excited by a vector": lambda x, width: excited(x, width, keepdims=False),
    "nested": nested,
    "shared": shared,
    "strided": lambda x, width: conv(x, width, 2, strides=2, activation="swish"),
    "dilated": lambda x, width: conv(x, width, dilation_rate=2, activation="gelu"),
    "padded": lambda x, width: conv(layer(x, "ZeroPadding", 1), width, padding="valid"),
    "causal": lambda x, width: conv(x, width, padding="causal" if x.ndim == 3 else "same"),
    "depthwise": lambda x, _: layers.ReLU(6)(layer(x, "DepthwiseConv", 3, padding="same")),
    "separable": lambda x, width: layer(x, "SeparableConv", width, 3, padding="same"),
    "pooled": lambda x, _: layer(x, "MaxPooling", 2, padding="same"),
    "averaged": lambda x, _: layer(x, "AveragePooling", 2, padding="same"),
    "norm": lambda x, _: layers.BatchNormalization()(x),
    "relu": lambda x, _: layers.Activation("relu")(x),
    "leaky": lambda x, width: conv(x, width, activation=layers.LeakyReLU(0.2)),
    "joined": lambda x, width: layers.Concatenate()([x, normed(x, width)]),
    "doubled": lambda x, _: layers.Concatenate()([x, x]),
    "squared": lambda x, _: layers.Multiply()([y := keras.ops.tanh(x), y]),
    "operations": lambda x, width: keras.activations.relu(x + 0.5 * conv(x, x.shape[-1])),
    "rescaled": lambda x, _: layers.Rescaling(0.5, 0.3)(x),
    "standardised": lambda x, _: layers.Normalization(mean=0.2, variance=np.float32(2))(x),
    "layer norm": lambda x, _: layers.LayerNormalization()(x),
    "multiplied": lambda x, _: layer(x, "DepthwiseConv", 3, padding="same", depth_multiplier=2),
}
HEADS = {
    "mean": lambda x: layer(x, "GlobalAveragePooling"),
    "flat": lambda x: layers.Dense(9, activation="relu")(layers.Flatten()(x)),
    "both": lambda x: layers.Concatenate()(
        [layer(x, "GlobalMaxPooling"), layer(x, "GlobalAveragePooling")]
    ),
}

recipes = st.tuples(
    st.sampled_from([(7, 6, 2), (11, 3)]),
    st.lists(st.tuples(st.sampled_from(list(BLOCKS)), st.integers(5, 9)), min_size=1, max_size=5),
    st.sampled_from(list(HEADS)),
    st.integers(0, 3),
)


def model_of(shape, blocks, head="mean", seed=0):
    x = given = keras.Input(shape)
    for name, width in blocks:
        x = BLOCKS[name](x, width)
    return seeded(keras.Model(given, layers.Dense(3)(HEADS[head](x))), seed)
