"""Fine-tune timm's MobileNetV2 until a deadline, and print its answers. `timm_peer.py` runs this.

It needs timm, and nothing of this project. It times a few steps, to choose the quicker precision
and the finest input that leaves enough epochs. AdamW then follows one cycle, by the clock.
"""

import json
import math
import sys
import time

import numpy as np
import timm
import torch
from torch.nn import functional

MODEL = "hf-hub:timm/mobilenetv2_100.ra_in1k"
BATCH, RATE, WARM_UP = 32, 1e-3, 0.15
SIDES = (224, 192, 160, 128, 96)
FEWEST_EPOCHS, FEWEST_STEPS = 6, 250
LEAST_AREA, CENTRE = 0.5, 0.9
"""A training crop keeps at least this share of the area, and a test crop this share of a side."""
MEAN, DEVIATION = (
    255 * torch.tensor(each).view(3, 1, 1)
    for each in (timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
)


def crop(image: torch.Tensor, side: int, is_random: bool) -> torch.Tensor:
    share = math.sqrt(np.random.uniform(LEAST_AREA, 1)) if is_random else CENTRE
    for axis in (1, 2):
        length = round(share * image.shape[axis])
        spare = image.shape[axis] - length
        image = image.narrow(
            axis, np.random.randint(spare + 1) if is_random else spare // 2, length
        )
    image = functional.interpolate(image[None], (side, side), mode="bilinear", antialias=True)
    return image.flip(3) if is_random and np.random.rand() < 0.5 else image


def logits(model, images: torch.Tensor, side: int, is_half: bool) -> torch.Tensor:
    batch = (torch.cat([crop(each, side, model.training) for each in images]) - MEAN) / DEVIATION
    with torch.autocast("cpu", torch.bfloat16, enabled=is_half):
        return model(batch.contiguous(memory_format=torch.channels_last)).float()


def step_seconds(model, images: torch.Tensor, is_half: bool) -> float:
    """Time a forward and backward pass at the smallest side, after one to warm up."""
    for _ in range(2):
        started = time.time()
        logits(model, images[:BATCH], SIDES[-1], is_half).sum().backward()
    return time.time() - started


def main() -> None:
    given = np.load(sys.argv[1])
    np.random.seed(seed := int(given["seed"]))
    torch.manual_seed(seed)
    images, test = (torch.from_numpy(given[key]).permute(0, 3, 1, 2) for key in ("images", "test"))
    labels, deadline = torch.from_numpy(given["labels"]).long(), float(given["deadline"])
    counts = labels.bincount()
    weight = counts.float().mean() / counts.clamp(min=1) if given["is_balanced"] else None
    model = timm.create_model(MODEL, pretrained=True, num_classes=len(counts), drop_rate=0.2)
    model = model.to(memory_format=torch.channels_last)
    torch.nn.init.zeros_(model.classifier.weight)  # timm's own start is large for few classes.

    least, is_half = min((step_seconds(model, images, each), each) for each in (False, True))
    testing = len(test) / BATCH / 3
    needed = max(FEWEST_STEPS, FEWEST_EPOCHS * len(images) / BATCH) + testing
    prices = {side: least * (side / SIDES[-1]) ** 2 for side in SIDES}
    side = next((s for s in SIDES if needed * prices[s] <= deadline - time.time()), SIDES[-1])

    optimiser = torch.optim.AdamW(model.parameters(), RATE, weight_decay=0.05, fused=True)
    started, steps, order = time.time(), 0, torch.empty(0, dtype=torch.long)
    seconds = max(1.0, deadline - started - testing * prices[side])
    while (done := (time.time() - started) / seconds) < 1:
        falling = (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2
        optimiser.param_groups[0]["lr"] = RATE * (done / WARM_UP if done < WARM_UP else falling)
        if len(order) < BATCH:
            order = torch.cat([order, torch.randperm(len(images))])
        chosen, order, steps = order[:BATCH], order[BATCH:], steps + 1
        optimiser.zero_grad()
        outputs = logits(model, images[chosen], side, is_half)
        functional.cross_entropy(outputs, labels[chosen], weight, label_smoothing=0.1).backward()
        optimiser.step()

    with torch.inference_mode():
        outputs = [logits(model.eval(), each, side, is_half) for each in test.split(BATCH)]
    result = {"side": side, "bfloat16": is_half, "epochs": steps * BATCH / len(images)}
    print(json.dumps(result | {"answers": torch.cat(outputs).argmax(1).tolist()}))


if __name__ == "__main__":
    main()
