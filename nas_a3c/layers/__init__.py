"""The blocks that designs are built from, and their costs. Keras is imported only to build one."""
