"""Built-in sets and users' data, decoded once into one train / validation / test split.

`find`, `in_memory` and `builtin` list the inputs, labels and splits that a source holds.
`build` decodes and splits a `Listing` into a folder that `cache` keeps and `Dataset` maps.
`batches` decodes inputs in the same way for a trained model.
"""

from nas_a3c.datasets.dataset import Dataset, Skipped, Split
from nas_a3c.datasets.loading import listing_of, load
from nas_a3c.datasets.settings import DataSettings
from nas_a3c.datasets.summary import describe

__all__ = ["DataSettings", "Dataset", "Skipped", "Split", "describe", "listing_of", "load"]
