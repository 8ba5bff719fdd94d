"""A benchmark that is run several times shows its worst run."""

import sys

import pytest
from harness import ROOT

sys.path.append(str(ROOT / "tests/bench"))
from figures import Figure  # noqa: E402
from fleets import in_a_row  # noqa: E402


@pytest.mark.parametrize("fenced, failed, held", [(1, 0, 1), (0, 1, 3)])
def test_a_miss_is_not_hidden_by_a_run_with_slower_renewals(fenced, failed, held):
    runs = iter([(0, 0, 90), (fenced, failed, 10), (0, 0, 20)])

    def measure():
        fenced, failed, p99_ms = next(runs)
        yield Figure("hosts falsely stale", 0, target="= 0")
        yield Figure("hosts falsely fenced", fenced, target="= 0")
        yield Figure("failed", failed, target="= 0")
        yield Figure("renewal p99", p99_ms, target="< 100")

    assert [each.value for each in in_a_row(measure)(runs=3)] == [held, 0, fenced, failed, 10]
