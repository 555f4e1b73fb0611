"""`report.html`: one file that works offline."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from nas_a3c import text
from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.inputs import InputSpec
from nas_a3c.layers.choices import EMPTY
from nas_a3c.report import carving, controller, findings, plots, robustness, wording
from nas_a3c.report.branches import described
from nas_a3c.report.found import found
from nas_a3c.report.measures import CostName, LayerGain, front, fronts, gains
from nas_a3c.report.output import check_page
from nas_a3c.report.render import write_page
from nas_a3c.report.summary import History
from nas_a3c.space.design import Design
from nas_a3c.store import FirstScore, RunFolder


def write_report(folder: Path, output: Path | None = None) -> Path:
    """Write the run's page, by default into its folder, and return where it is."""
    run = RunFolder.find(folder)
    output = run.report if output is None else Path(output)
    check_page(output, run)
    history = History.read(run)
    scores = history.first_score_by_architecture()
    by_trial, trial = sorted(history.leaderboard, key=lambda row: row.trial), history.best_trial
    rows = {row.trial: row for row in by_trial}
    way = {row.architecture: gains(row, rows.__getitem__, scores) for row in by_trial}
    design = Design.parse(trial.design) if trial and trial.design else None
    worths = history.summary.info.plan.get("notes", {}).get("solved", {}).get("worths", {})
    branches = described(design, worths) if design and design.method == "branches" else []
    inputs = TypeAdapter(InputSpec).validate_python(
        history.summary.info.plan.get("inputs", {"shape": history.summary.info.input_shape})
    )
    nearby, origin = _nearby(run)
    write_page(
        "report.html",
        output,
        history=history,
        summary=history.summary,
        info=history.summary.info,
        best=history.summary.best,
        name=run.path.resolve().name,
        folder=nearby,
        origin=origin.name,
        blocks=findings.diagram(trial, way[trial.architecture]) if trial else [],
        branches=branches,
        found=found(history),
        edits=[
            (row, way[row.architecture][-1])
            for row in by_trial
            if row.change and not (branches or carving.is_carved(row.architecture))
        ],
        way=way[trial.architecture] if trial and trial.change else None,
        noun=inputs.noun,
        form=wording.form(inputs),
        built=design and wording.built(design, inputs),
        backbone=design and BACKBONES.get(design.branches[0].stem.kind),
        has_starts=any(" | taps" in row.architecture for row in by_trial),
        baseline=scores.get(EMPTY),
        leaderboard=_leaderboard(history, scores, way),
        **_search(history),
        **_controller(history),
        model=history.final_model,
        plots=plots,
        robustness=robustness,
        **_accounts(history),
    )
    return output


def _search(history: History) -> dict[str, Any]:
    scores, summary = history.rivals, history.summary
    winner = summary.best.trial if summary.best else None
    limits, known = findings.limits(history), history.footprints
    prices: dict[str, tuple[list[FirstScore], CostName]] = {"Parameters": (scores, "params")}
    if limits:  # The int8 file's figures take the place of the parameters.
        prices = {
            label: (
                [s._replace(params=known[s.trial][n]) for s in scores if s.trial in known],
                "params",
            )
            for n, label in enumerate(("int8 file, bytes", "RAM, bytes"))
        }
    prices["FLOPs"] = scores, "flops"
    return {
        "trend": findings.advice(history),
        "progress_plot": scores
        and plots.progress(history.first_scores, history.carved_scores, history.evaluations),
        "front_plots": scores
        and {
            label: plots.cost_front(priced, cost, winner, label)
            for label, (priced, cost) in prices.items()
            if priced
        },
        "limits": limits,
        "cheapest": front(scores, "flops"),
    }


def _controller(history: History) -> dict[str, Any]:
    episodes, info = history.episodes, history.summary.info
    rewards = controller.rewards(episodes)
    shown: tuple[tuple[str, str, Any, Any], ...] = (
        ("Reward", "What each episode added to the score.", plots.by_episode, rewards),
        (
            "Distance from uniform",
            "0 is chance among the actions that were allowed, and 1 is certainty.",
            plots.by_episode,
            controller.preferences(episodes),
        ),
        (
            "The critic's predictions",
            "What it expected of each episode, against the return. Right ones lie on the line.",
            plots.predictions,
            controller.forecasts(episodes),
        ),
        (
            "The guide's predictions",
            "The score that it expected, against the one that was measured.",
            plots.predictions,
            controller.guide_results(episodes),
        ),
    )
    strategy, origin = info.settings.get("strategy", ""), info.plan.get("controller")
    return {
        "controller": controller.verdict(episodes, strategy, origin),
        "favourites": controller.favourites(episodes),
        "statistics": [
            (title, note, draw(values)) for title, note, draw, values in shown if values
        ],
    }


def _nearby(run: RunFolder) -> tuple[RunFolder, Path]:
    """Return a short path to the run, and the folder that it starts from."""
    path, here = run.path.resolve(), Path.cwd()
    origin = here if path != here and path.is_relative_to(here) else path.parent
    return RunFolder(path.relative_to(origin)), origin


def _accounts(history: History) -> dict[str, Any]:
    return {
        "plan": {k: e for k, e in history.summary.info.plan.items() if k != "parents"},
        "wall_clock": findings.wall_clock(history),
        "trainer_time": findings.trainer_time(history),
        "controller_seconds": sum(episode.controller_seconds for episode in history.episodes),
        "failures": findings.failures(history.evaluations),
    }


def _leaderboard(
    history: History, scores: Mapping[str, float], way: Mapping[str, list[LayerGain]]
) -> dict[str, Any]:
    """Collect what leaderboard.js draws: values to sort by, and cells as they are printed.

    Each distinct layer is spelled out once, which halves a long search's page.
    """
    on_front = fronts(history.first_scores)
    errors = {done.architecture: done.error for done in history.evaluations if done.error}
    layers: dict[str, int] = {}
    trials = []
    for row in history.leaderboard:
        first = scores.get(row.architecture)
        values = row.rank, row.trial, row.score, row.images_seen, first, row.params, row.flops
        cells = (
            *map(str, (row.rank, row.trial)),
            text.percent(row.score) if row.status == "done" else row.status,
            text.grouped(row.images_seen),
            text.percent(first),
            text.grouped(row.params),
            text.compact(row.flops),
        )
        steps = [
            (
                layers.setdefault(gain.layer, len(layers)),
                text.percent(gain.score),
                text.points(gain.gain),
            )
            for gain in way[row.architecture]
        ]
        trial = {"values": values, "cells": cells, "layers": steps, "status": row.status}
        marks = {
            "best": row.is_best,
            "finalist": bool(row.rung) and not row.is_best,
            "front": on_front.get(row.trial),
            "design": row.change and row.architecture,
            "widths": carving.widths_of(row.architecture),
            "error": errors.get(row.architecture),
        }
        trials.append(trial | {name: mark for name, mark in marks.items() if mark})
    return {"layers": list(layers), "briefs": list(map(text.brief, layers)), "trials": trials}
