"""The simulation of designs, at a size that takes a moment."""

from harness import run


def simulate(seed):
    lines = run("tests/bench/designs", seed, 20, 12).stdout.splitlines()
    titles, _, *rows = [line.strip("| ").split(" | ") for line in lines]
    return {name: dict(zip(titles[1:], map(int, values))) for name, *values in rows}


def test_simulation_repeats_from_its_seed_and_tells_the_designs_apart():
    results = simulate(1)
    assert results == simulate(1)
    heartbeat, lease, ours, lockstep, caching = results.values()
    assert heartbeat["Wrong evictions"] > lease["Wrong evictions"] > ours["Wrong evictions"]
    assert heartbeat["Split-brain writes"] > lease["Split-brain writes"] > 0
    assert ours["No new work after (s)"] < lease["No new work after (s)"]
    assert lockstep["Busiest tick (renewals)"] > ours["Busiest tick (renewals)"]
    assert caching["False refusals"] > ours["False refusals"] == 0
