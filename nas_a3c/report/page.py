"""`report.html`: one file that works offline."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nas_a3c import text
from nas_a3c.records import Episode
from nas_a3c.report import findings, plots
from nas_a3c.report.branches import described
from nas_a3c.report.measures import CostName, LayerGain, front, fronts, gains
from nas_a3c.report.output import check_page
from nas_a3c.report.render import write_page
from nas_a3c.report.summary import History
from nas_a3c.space.choices import EMPTY
from nas_a3c.space.design import Design
from nas_a3c.store import FirstScore, RunFolder

_STATISTICS = (
    ("Reward", "What an episode added to the score.", "reward"),
    ("Entropy", "Falls as the policy makes up its mind.", "entropy"),
    ("Value error", "Falls as the critic learns what to expect.", "value_error"),
    ("Deviation", "How widely the Gaussian policy samples.", "deviation"),
)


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
    worths = history.summary.info.plan.get("worths", {})
    branches = described(design, worths) if design and design.is_branched else []
    write_page(
        "report.html",
        output,
        history=history,
        summary=history.summary,
        info=history.summary.info,
        best=history.summary.best,
        name=run.path.resolve().name,
        folder=RunFolder(run.path.resolve()),
        blocks=findings.diagram(trial, way[trial.architecture]) if trial else [],
        branches=branches,
        edits=[(e, way[e.architecture][-1]) for e in by_trial if e.change and not branches],
        way=way[trial.architecture] if trial and trial.change else None,
        pixels=history.summary.info.plan.get("inputs", {}).get("dtype", "uint8") == "uint8",
        baseline=scores.get(EMPTY),
        leaderboard=_leaderboard(history, scores, way),
        **_search(history),
        **_controller(history.episodes),
        **_model(history),
        **_accounts(history),
    )
    return output


def _search(history: History) -> dict[str, Any]:
    scores, summary = history.first_scores, history.summary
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
        "progress_plot": scores and plots.progress(scores, history.evaluations),
        "front_plots": scores
        and {
            label: plots.cost_front(priced, cost, winner, label)
            for label, (priced, cost) in prices.items()
            if priced
        },
        "limits": limits,
        "cheapest": front(scores, "flops"),
    }


def _controller(episodes: Sequence[Episode]) -> dict[str, Any]:
    results = findings.guide_results(episodes)
    errors = [abs(predicted - measured) for predicted, measured in results]
    return {
        "choices": findings.choices(episodes),
        "statistics": [
            (title, meaning, plots.by_episode(values, title))
            for title, meaning, name in _STATISTICS
            if (values := _by_episode(episodes, name))
        ],
        "guide_plot": results and plots.guide(results),
        "guide_error": sum(errors) / len(errors) if errors else None,
    }


def _by_episode(episodes: Sequence[Episode], statistic: str) -> dict[int, float]:
    values = (
        sum(step.reward for step in episode.steps)
        if statistic == "reward"
        else getattr(episode, statistic)
        for episode in episodes
    )
    return {
        number: value
        for number, value in enumerate(values, start=1)
        if value is not None and math.isfinite(value)
    }


def _model(history: History) -> dict[str, Any]:
    if (model := history.final_model) is None:
        return {"model": None}
    classes = history.summary.info.classes
    return {
        "model": model,
        "curve_plot": model.curve and plots.learning_curve(model.curve),
        "confusion_plot": plots.confusion(model.confusion, classes),
    }


def _accounts(history: History) -> dict[str, Any]:
    return {
        "wall_clock": findings.wall_clock(history),
        "trainer_time": findings.trainer_time(history),
        "controller_seconds": sum(episode.controller_seconds for episode in history.episodes),
        "failures": findings.failures(history.evaluations),
    }


def _leaderboard(
    history: History, scores: Mapping[str, float], way: Mapping[str, list[LayerGain]]
) -> dict[str, Any]:
    """The data that leaderboard.js draws: values to sort by, and cells as they are printed.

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
            "error": errors.get(row.architecture),
        }
        trials.append(trial | {name: mark for name, mark in marks.items() if mark})
    return {"layers": list(layers), "briefs": list(map(text.brief, layers)), "trials": trials}
