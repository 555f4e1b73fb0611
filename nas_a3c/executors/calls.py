"""Ways of calling an executor that several stages share."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from nas_a3c.evaluator.jobs import Job
from nas_a3c.executors.base import Executor, TrainerFault

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_with_retry(executor: Executor, job: Job) -> Any:
    """Run a job, and once more on a new trainer if the first one dies or hangs."""
    try:
        return executor.run(job)
    except TrainerFault:
        return executor.run(job)


def all_at_once(
    executor: Executor, work: Callable[[Item], Result], items: Sequence[Item], most: int = 0
) -> list[Result]:
    """Do the work in threads, `most` at a time. An error closes the executor, to free the rest."""
    with ThreadPoolExecutor(most or len(items)) as threads:
        try:
            return list(threads.map(work, items))
        except BaseException:
            executor.close()
            raise
