"""What docs/guarantees.md cites exists."""

import re

from faults import checker, mutants
from harness import ROOT

PAGE = (ROOT / "docs/guarantees.md").read_text()


def test_every_test_that_the_page_names_exists():
    named = set(re.findall(r"`(test_\w+)`", PAGE))
    defined = {name for path in (ROOT / "tests/e2e").rglob("test_*.py")
               for name in re.findall(r"^def (test_\w+)", path.read_text(), re.M)}
    assert named and named - defined == set()


def test_every_claim_names_a_test():
    promises = PAGE.partition("## The promises")[2].partition("## What they assume")[0]
    claims = re.findall(r"^\| (?!Claim).*", promises, re.M)
    assert claims and [claim for claim in claims if "`test_" not in claim] == []


def test_every_check_and_mutant_is_described():
    names = [*mutants.MUTANTS, *(check.__name__ for check in checker.CHECKS)]
    assert [name for name in names if f"`{name}`" not in PAGE] == []
