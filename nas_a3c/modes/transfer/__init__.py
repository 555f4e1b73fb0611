"""The search among pretrained backbones, whose heads are solved on their features."""
