"""A strict reader of Prometheus's text format."""

import re

LABEL = r'\w+="(?:[^"\\\n]|\\["\\n])*"'
SAMPLE = re.compile(rf"([a-z_:][\w:]*(?:\{{{LABEL}(?:,{LABEL})*\}})?) (\S+)")


def parse_metrics(text):
    """Maps each series as it is written, such as 'name{reason="draining"}', to its value."""
    samples = {}
    for line in text.splitlines():
        if line and not line.startswith("#"):
            match = SAMPLE.fullmatch(line)
            assert match, f"not a sample: {line!r}"
            assert match[1] not in samples, f"repeated series: {line!r}"
            samples[match[1]] = float(match[2])
    return samples
