"""Built-in sets and users' images, decoded once into one train / validation / test split.

A reader (`builtin`, `arrays`, `npz`, `folders`, `tables`) turns a source into a `Listing`. `build`
decodes and splits it into a folder that `cache` keeps, and `Dataset` maps that folder into memory.
"""

from nas_a3c.datasets.dataset import Dataset, Skipped, Split
from nas_a3c.datasets.loading import load
from nas_a3c.datasets.settings import DataSettings
from nas_a3c.datasets.summary import describe

__all__ = ["DataSettings", "Dataset", "Skipped", "Split", "describe", "load"]
