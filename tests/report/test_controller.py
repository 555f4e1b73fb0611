from nas_a3c.records import Episode, Step
from nas_a3c.report import controller


def episodes(count, offered=4, probability=0.25, preference=0.0):
    figures = {"offered": offered, "probability": probability, "preference": preference}
    return [
        Episode(0, (Step("a", "a", 0.0, 0.5, value=n, outcome=n + n % 2, **figures),))
        for n in range(count)
    ]


def headline(played, origin="nothing", strategy="actor-critic"):
    return controller.verdict(played, strategy, origin).headline


def test_the_verdict_claims_no_more_than_the_record_shows():
    assert headline(episodes(5, preference=0.9)) == "Too few episodes to learn from."
    assert "as chance would" in headline(episodes(40))
    assert "formed preferences" in headline(episodes(40, preference=0.5))
    assert "started from an earlier run's" in headline(episodes(5), "an earlier run's")
    assert "No policy" in headline(episodes(40), strategy="random")


def test_the_critic_is_judged_against_the_returns():
    assert "predictions follow" in controller.verdict(episodes(40), "actor-critic", None).evidence


def test_a_forced_choice_is_no_preference():
    forced = episodes(9, offered=1, probability=1.0)
    assert (controller.favourites(forced), controller.preferences(forced)) == ([], {})
    assert controller.favourites(episodes(9)) == []
    (liked,) = controller.favourites(episodes(9, probability=0.75))
    assert (liked.times, liked.probability, liked.chance) == (9, 0.75, 0.25)
