import json
from dataclasses import fields, replace

from nas_a3c.evaluator import spec
from nas_a3c.evaluator.spec import Amount, Fit, Recipe, TrainSpec
from tests.networks import task

SPEC = TrainSpec(task().named("conv(width=8)"), Recipe(32, 0.1), Amount(40), 3, "data")


def test_the_canonical_form_is_the_one_that_stored_runs_have():
    assert json.loads(SPEC.to_json()) == {
        "version": 1,
        "design": "picture(size=8x8) | whiten(stride=1) | conv(width=8) | pooled "
        "| augment(flip=false, shift=0)",
        "blocks": {},
        "recipe": [32, 0.1, False, False],
        "amount": [40, None, 0.0, 1.0],
        "seed": 3,
        "data": "data",
        "pretrained": None,
        "inherits": None,
        "frozen": 0,
        "images": [None, None],
    }


def test_every_field_and_the_version_of_the_training_code_change_the_key(monkeypatch):
    def variants(record):
        return [replace(record, **{field.name: 7}) for field in fields(record)]

    specs = [
        SPEC,
        *variants(SPEC)[3:-1],
        *(replace(SPEC, fit=each) for each in variants(Fit(800))),
        replace(SPEC, network=task(stride=2).named("conv(width=8)")),
    ]
    specs += [replace(SPEC, recipe=each) for each in variants(SPEC.recipe)]
    specs += [replace(SPEC, amount=each) for each in variants(SPEC.amount)]
    keys = [each.key for each in specs]
    monkeypatch.setattr(spec, "VERSION", spec.VERSION + 1)
    assert len({*keys, SPEC.key}) == len(keys) + 1
