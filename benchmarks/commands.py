"""The time and peak memory of every command and its Python form, on small and large inputs.

    python -m benchmarks.commands [RUN ...] [--only PATTERN]

`inspect` and the start of `search` read generated data, with an empty cache. Each RUN is a finished
search, which is shown, reported on and exported. Its models then get noise of the kind that they
take. `--only` is a regular expression for the rows to measure, such as "inspect.*log|onnx".
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import soundfile
from PIL import Image

from nas_a3c.export.card import read_card
from nas_a3c.inputs import LOG, InputSpec

RNG = np.random.default_rng(0)
SENSORS = InputSpec(
    (128, 8),
    mean=(0,) * 8,
    deviation=(1,) * 8,
    rate=100,
    channel_names=tuple("abcdefgh"),
    time_column="time",
)
EXPORTS = "keras", "onnx", "tflite", "int8.tflite", "h", "py", "db", ""


def photos(count: int, folder: Path) -> None:
    for number in range(count):
        coarse = Image.fromarray(RNG.integers(0, 256, (12, 16, 3), np.uint8))
        coarse.resize((320, 240)).save(folder / f"{number}.jpg")


def sound(seconds: int, folder: Path, name: object = "sound") -> None:
    with soundfile.SoundFile(folder / f"{name}.wav", "w", 16_000, 1) as file:
        for _ in range(seconds):
            file.write(RNG.normal(0, 0.02, 16_000))


def clips(count: int, folder: Path) -> None:
    for number in range(count):
        sound(1, folder, number)


def log(rows: int, folder: Path, inputs: InputSpec = SENSORS, is_labelled: bool = False) -> None:
    for start in range(0, rows, 100_000):
        places = np.arange(start, min(rows, start + 100_000))
        values = RNG.normal(inputs.mean, inputs.deviation, (len(places), len(inputs.mean)))
        part = pd.DataFrame(np.float32(values), columns=list(inputs.channel_names))
        if inputs.time_column:
            times = 1.7e12 + 1000 * places / (inputs.rate or 1)
            part.insert(0, inputs.time_column, times.astype("datetime64[ms]").astype(str))
        if is_labelled:
            part["label"] = np.array(["idle", "busy"])[places // 1000 % 2]
        part.to_csv(folder / "log.csv", mode="a", header=not start, index=False)


def in_classes(write: Callable[[Path], None], names: tuple[str, ...], root: Path) -> Path:
    for name in names:
        (root / name).mkdir()
        write(root / name)
    return root


def labelled_log(rows: int, root: Path) -> Path:
    log(rows, root, is_labelled=True)
    return root / "log.csv"


def arrays(count: int, inputs: InputSpec, names: tuple[str, ...], root: Path) -> Path:
    if inputs.is_picture:
        x = RNG.integers(0, 256, (count, *inputs.shape), np.uint8)
    else:
        x = inputs.from_grid(RNG.normal(inputs.mean, inputs.deviation, (count, *inputs.grid)))
    np.savez(root / "data.npz", x=x.astype(inputs.dtype), y=np.resize(names, count))
    return root / "data.npz"


Writer = Callable[[Path], Path]
"""A writer fills an empty folder, and returns what to give as the data set."""


def data_sets() -> Iterator[tuple[str, Writer]]:
    for count in (500, 5_000):
        yield f"{count:,} photos", partial(in_classes, partial(photos, count // 2), ("a", "b"))
        yield f"{count:,} sounds", partial(in_classes, partial(clips, count // 2), ("a", "b"))
        pictures = partial(arrays, 10 * count, InputSpec((64, 64, 3)), ("a", "b"))
        yield f"an array of {10 * count:,} pictures", pictures
    for rows in (400_000, 4_000_000):
        yield f"a log of {rows:,} rows", partial(labelled_log, rows)


def inputs_for(run: Path) -> Iterator[tuple[str, Writer]]:
    card = read_card(run / "best.keras")
    inputs, names = card.inputs, card.classes[:1] if card.task == "classification" else ("1",)
    for factor in (1, 30):
        if inputs.is_picture:
            title, write = f"{50 * factor:,} photos", partial(photos, 50 * factor)
        elif inputs.is_sound:
            title, write = f"{2 * factor} minutes of sound", partial(sound, 120 * factor)
        elif inputs.source == LOG:
            title, write = f"{20_000 * factor:,} rows", partial(log, 20_000 * factor, inputs=inputs)
        else:
            count = 200 * factor
            yield f"{count:,} signals", partial(arrays, count, inputs, card.classes)
            continue
        yield title, partial(in_classes, write, names)


@dataclass
class Bench:
    scratch: Path
    only: str

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def both(
        self,
        title: str,
        command: str,
        python: str = "",
        **places: Callable[[], Path],
    ) -> None:
        """Measure a command, and its Python form. Their `places` are made only if they are used."""
        for name, text in ((title, command), (f"{title}, in Python", python)):
            if not (text and re.search(self.only, name)):
                continue
            paths = {key: str(make()) for key, make in places.items()} | {"new": str(self.folder())}
            if text is command:
                arguments = ["-m", "nas_a3c", *(word.format(**paths) for word in text.split())]
            else:
                arguments = ["-c", "import nas_a3c\n" + text.format(**paths)]
            print(f"| {name} | {measure(arguments, Path(paths['new']))} |", flush=True)


def measure(arguments: list[str], new: Path) -> str:
    """Run Python with an empty cache in `new`. A search is ended once it has made its run there."""
    environment, started = os.environ | {"NAS_A3C_CACHE": str(new / "cache")}, time.monotonic()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, *arguments], env=environment, **quiet)
    resident = private = 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        memory = process.memory_info()
        resident, private = max(resident, memory.rss), max(private, memory.rss - memory.shared)
        if (new / "run" / "search.db").exists():
            process.kill()
        time.sleep(0.01)
    if ended[1] and not (new / "run" / "search.db").exists():
        return "refused | | |"
    seconds = time.monotonic() - started, ended[2].ru_utime + ended[2].ru_stime
    return "{:.1f} | {:.1f} | {:,.0f} | {:,.0f}".format(*seconds, resident / 1e6, private / 1e6)


def reading(bench: Bench) -> None:
    for title, write in data_sets():
        data = cache(lambda write=write: write(bench.folder()))
        bench.both(f"inspect {title}", "inspect {data}", data=data)
        bench.both(
            f"start to search {title}",
            "search --dataset {data} --out {new}/run",
            "nas_a3c.search('{data}', out='{new}/run')",
            data=data,
        )


def using(bench: Bench, run: Path) -> None:
    both, loaded = partial(bench.both, run=lambda: run), "nas_a3c.load_run('{run}')"
    both(f"show {run.name}", "show {run}", loaded + ".summary()")
    both(
        f"report {run.name}",
        "report {run} --output {new}/page.html",
        loaded + ".report('{new}/page.html')",
    )
    for kind in EXPORTS:
        output = "{new}/" + f"model.{kind}".rstrip(".")
        flag, keyword = ("--quantize int8", "quantize='int8'") if "int8" in kind else ("", "")
        both(
            f"export {run.name} as {kind or 'SavedModel'}",
            f"export {{run}} --output {output} {flag}",
            f"{loaded}.export('{output}', {keyword})",
        )

    @cache
    def exported(kind: str) -> Path:
        file = bench.folder() / f"model.{kind}"
        command = [sys.executable, "-m", "nas_a3c", "export", run, "--output", file]
        subprocess.run(command, capture_output=True)
        return file

    for title, write in inputs_for(run):
        data = cache(lambda write=write: write(bench.folder()))
        for kind in EXPORTS[:3]:
            use = partial(bench.both, data=data, model=partial(exported, kind))
            use(
                f"predict {title} with {run.name}.{kind}",
                "predict {model} {data}",
                "from nas_a3c.export.predict import predict\npredict('{model}', '{data}')",
            )
            use(
                f"evaluate {title} with {run.name}.{kind}",
                "evaluate {model} --dataset {data}",
                "nas_a3c.evaluate('{model}', '{data}')",
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="*", type=Path)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    print("| Command | Seconds | On the CPU | Peak, MB | Without mapped files |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        reading(bench := Bench(Path(scratch), options.only))
        for run in options.runs:
            using(bench, run)


if __name__ == "__main__":
    main()
