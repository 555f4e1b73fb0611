"""A solved head on a pretrained backbone: scoring it on a sample, and solving it in full."""

import time

from nas_a3c.backbones.catalogue import BACKBONES
from nas_a3c.evaluator.heads import SolvedHead, solve_head
from nas_a3c.evaluator.jobs import Trained
from nas_a3c.evaluator.ridge import MOST_CENTRES
from nas_a3c.evaluator.spec import HeadFit
from nas_a3c.layers.choices import Choice
from nas_a3c.layers.solved import TAPS
from nas_a3c.modes.methods.pricing import Features, Pricing
from nas_a3c.records import Evaluation, Origin, Timing
from nas_a3c.run import ladder
from nas_a3c.run.memo import Request, predictions_key
from nas_a3c.run.mode import Outcome
from nas_a3c.run.session import Session
from nas_a3c.run.state import Notes
from nas_a3c.space.network import Network
from nas_a3c.space.starts import side

FEWEST_RANKED, MOST_RANKED, RANKED_PER_CLASS = 200, 1_000, 10
"""These bound the number of images that a backbone's first score is measured on."""


class HeadRound(Notes, frozen=True):
    key, for_one_round = "transfer", True

    embedded: str | None = None
    """The name of the network whose features of all the images are being computed."""


class Heads:
    def __init__(self, session: Session) -> None:
        self._session, self.pricing = session, Pricing(session)
        wanted = max(FEWEST_RANKED, RANKED_PER_CLASS * session.task.target.width)
        self.ranked_images = min(wanted, MOST_RANKED, session.dataset.examples)

    def first_scores(self) -> list[Evaluation]:
        firsts = self._session.store.evaluations("score")
        return [each for each in firsts if self._session.network(each).design.method == "taps"]

    def rank(self, features: Features) -> Evaluation:
        """Give a backbone its first score."""
        session = self._session
        images = min(self.ranked_images, len(features.examples))
        session.budget.take_trial(features.network.name)
        while features.count < images:
            features.extend(images)
        origin = Origin(None, f"opening: {features.network.design.backbone}")
        first = self._record(self._best_head(features, images), features, origin, 0)
        keys = [each.key for each in self.first_scores()]
        session.cache.pin("starts", [*keys, *map(predictions_key, keys)])
        return first

    def score(self, network: Network) -> Evaluation:
        return next(iter(self.first_scores()), None) or self.rank(self.pricing.features_of(network))

    def finish(self, winner: Evaluation) -> Outcome:
        """Solve the head on all the images, at the finest resolution that the time holds."""
        session = self._session
        if winner.purpose == "score" or not session.cache.get(winner.key):
            features = self._features_for(start := session.network(winner))
            while features.count < len(features.examples):
                if (more := self.pricing.affordable(features)) <= 0:
                    break
                features.extend(features.count + more)
            # If the time has run out early, the first score may have had more to learn from.
            seen = session.memo.predictions(winner)
            effort = features.count, side(features.network)
            is_ahead = not seen or effort > (len(seen.rows), side(start))
            if is_ahead or not session.cache.get(winner.key):
                origin = Origin(winner.architecture, "solved on all the images that time allowed")
                winner = self._record(
                    self._best_head(features, features.count), features, origin, 1
                )
            session.journal.update_round(winner=winner.key)
        session.cache.pin("solved", [winner.key, predictions_key(winner.key)])
        return Outcome(winner, rivals=[] if session.problem.given else ladder.rivals(session))

    def further(self, evaluation: Evaluation, seconds: float) -> Evaluation:
        """Solve the head anew, on as many images as the time allows and no fewer than it had."""
        network, until = self._session.network(evaluation), time.monotonic() + seconds
        features = self.pricing.features_of(network)
        while True:
            affordable = int((until - time.monotonic()) / features.price) + features.count
            wanted = min(len(features.examples), max(evaluation.images_seen, affordable))
            if features.count >= wanted:
                head = solve_head(network, *features.leading(features.count))
                return self._record(head, features, None, 1, may_see_validation=False)
            features.extend(wanted)

    def _features_for(self, start: Network) -> Features:
        """Choose the features at the cut that ranked best, as fine as the time left allows."""
        session, pricing, stem = self._session, self.pricing, start.design.branch.stem
        if not (name := session.journal.state.read(HeadRound).embedded):
            chosen = timed = pricing.features_holding(start)
            if not session.problem.given:
                cut = [int(stem["stages"])]
                chosen = pricing.finest(stem.kind, cut, timed) or timed
            if timed.count == len(timed.examples):  # Nothing coarser could add to these.
                chosen = max(timed, chosen, key=lambda each: side(each.network))
            session.journal.note(HeadRound, embedded=(name := chosen.network.name))
        return pricing.features_of(session.task.named(name))

    def _best_head(self, features: Features, images: int) -> SolvedHead:
        """Try the last cuts up to the features' own, with and without centres."""
        session, design = self._session, features.network.design
        stem, heads = design.branch.stem, [Choice(TAPS)]
        if not session.settings.is_tight:
            heads.append(Choice.of(TAPS, centres=min(images, MOST_CENTRES)))
        cuts = [cut for cut in BACKBONES[stem.kind].cuts if cut <= int(stem["stages"])][-3:]
        designs = (design.but(stem=stem.but(stages=cut), head=e) for cut in cuts for e in heads)
        if given := session.problem.given:
            options = [session.task.named(given)]
        else:
            options = list(filter(self.pricing.within_limits, map(session.task.network, designs)))
        if images > MOST_RANKED:  # Each head takes seconds, and so many images suit centres.
            options = options[-1:]
        values, examples = features.leading(images)
        solved = (solve_head(each, values, examples) for each in options)
        return min(solved, key=lambda head: head.loss)

    def _record(
        self,
        head: SolvedHead,
        features: Features,
        origin: Origin | None,
        rung: int,
        may_see_validation: bool = True,
    ) -> Evaluation:
        """Keep a head with its cross-validated score, solved again if validation must be unseen."""
        session, images, delivered = self._session, len(head.predictions.rows), head
        if not (sees_validation := may_see_validation and self.pricing.sees_validation):
            values, examples = features.leading(images)
            training = examples.is_training
            delivered = solve_head(head.network, values[training], examples[training])
        result = Trained(
            "done",
            Timing(training=head.seconds + images * features.price),
            images_seen=len(delivered.predictions.rows),
            predictions=head.predictions,
            weights=delivered.weights(),
        )
        spec = session.spec(head.network, HeadFit(images, sees_validation))
        with session.store.transaction():
            found = session.memo.add(
                Request(spec, "promotion" if rung else "score", rung, origin), result
            )
            if sees_validation:
                session.journal.note_validation_seen(found.key)
        return found
