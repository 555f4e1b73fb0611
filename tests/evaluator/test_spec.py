import json
from dataclasses import fields, replace

from nas_a3c.evaluator import spec
from nas_a3c.evaluator.spec import Amount, BranchFit, HeadFit, Mix, Recipe, Spec, Start, Training
from tests.networks import task

TRAINING = Training(Recipe(32, 0.1), Amount(40))
SPEC = Spec(task().named("conv(width=8)"), TRAINING, 3, "data")


def test_the_canonical_form_is_the_one_that_stored_runs_have():
    assert json.loads(SPEC.to_json()) == {
        "version": 2,
        "design": "picture(size=8x8) | whiten(stride=1) | conv(width=8) | pooled "
        "| augment(flip=false, shift=0)",
        "blocks": {},
        "metric": "accuracy",
        "method": {
            "recipe": {"batch": 32, "rate": 0.1, "shifts": False},
            "amount": {"steps": 40, "seconds": None, "start": 0.0, "stop": 1.0},
            "frozen": 0,
            "train_images": None,
            "validation_images": None,
        },
        "seed": 3,
        "data": "data",
        "start": {"evaluation": None, "backbone": None, "digest": None},
    }


def test_every_field_and_the_version_of_the_training_code_change_the_key(monkeypatch):
    def variants(record):
        return [replace(record, **{field.name: 7}) for field in fields(record)]

    methods = [
        *(
            each
            for method in (TRAINING, BranchFit(800), HeadFit(200, True))
            for each in variants(method)
        ),
        *(replace(TRAINING, recipe=each) for each in variants(TRAINING.recipe)),
        *(replace(TRAINING, amount=each) for each in variants(TRAINING.amount)),
        Mix("a"),
        Mix("b"),
    ]
    specs = [
        SPEC,
        *variants(SPEC)[2:4],
        *(replace(SPEC, method=each) for each in methods),
        *(replace(SPEC, start=each) for each in variants(Start())),
        replace(SPEC, network=task(stride=2).named("conv(width=8)")),
    ]
    keys = [each.key for each in specs]
    monkeypatch.setattr(spec, "VERSION", spec.VERSION + 1)
    assert len({*keys, SPEC.key}) == len(keys) + 1
