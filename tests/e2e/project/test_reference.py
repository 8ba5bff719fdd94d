"""The reference pages and the map of the code say what the code does."""

import collections
import graphlib
import re
from pathlib import Path

import yaml
from harness import ROOT
from harness.source import ROUTES, fields_of, found

ARCHITECTURE = (ROOT / "docs/architecture.md").read_text()
SOURCES = {path.relative_to(ROOT / "src"): path.read_text() for path in found("src/**/*.[ch]")}


def includes(path):
    """The files under src that this one includes."""
    return [Path(name) for name in re.findall(r'#include "(.*)"', SOURCES[path])
            if Path(name) in SOURCES]


def test_openapi_has_every_route_and_field_and_no_other():
    document = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
    operations = {(method.upper(), path): operation for path, methods in document["paths"].items()
                  for method, operation in methods.items()}
    assert set(operations) == {(route.method, route.path) for route in ROUTES}

    for method, path, _, _, tables in ROUTES:
        operation = operations[method, path]
        documented = {one["name"] for one in operation.get("parameters", []) if "name" in one}
        body = operation.get("requestBody", {}).get("content", {}).get("application/json")
        if body:
            schema = document["components"]["schemas"][body["schema"]["$ref"].split("/")[-1]]
            documented |= set(schema["properties"])
        assert documented == {field.name for table in tables for field in fields_of(table)}, path


def test_api_page_names_every_route():
    def shape(route):
        return re.sub(r"\{\w+\}", "{}", route)

    page = (ROOT / "docs/api.md").read_text()
    named = {shape(route) for route in re.findall(r"`([A-Z]+ /[^`?]*)", page)}
    assert named == {shape(f"{method} {path}") for method, path, *_ in ROUTES
                     if "page." not in path}


def test_includes_point_the_way_that_the_map_says():
    allowed = {part: {part, *others.split()}
               for part, others in re.findall(r"\| `src/(\w+)` \|.*\|(.*)\|", ARCHITECTURE)}
    assert set(allowed) == {path.parts[0] for path in SOURCES}
    for path in SOURCES:
        assert {included.parts[0] for included in includes(path)} <= allowed[path.parts[0]], path
    for part, others in allowed.items():
        assert all(part not in allowed[other] for other in others - {part}), part


def test_each_of_the_agents_folders_includes_only_those_below_it():
    order = re.findall(r"(?m)^\| `src/(agent/\w+)` \|", ARCHITECTURE)
    assert len(order) > 5
    for at, folder in enumerate(order):
        assert [(path, included) for path in SOURCES if str(path.parent) == folder
                for included in includes(path) if str(included.parent) in order[:at]] == []


def test_every_folder_of_source_is_on_the_map():
    assert [folder for folder in {path.parent for path in SOURCES}
            if f"`src/{folder}`" not in ARCHITECTURE] == []


def test_no_modules_include_each_other_in_a_circle():
    needs = collections.defaultdict(set)
    for path in SOURCES:
        module = path.with_suffix("")
        needs[module] |= {included.with_suffix("") for included in includes(path)} - {module}
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) > 100


def test_placement_and_background_work_know_nothing_of_requests():
    def reach(path):
        return {path}.union(*map(reach, includes(path)))

    parts = [path for path in SOURCES if re.match("controller/(placement|background)/", str(path))]
    assert len(parts) > 10
    for path in parts:
        assert [other for other in reach(path)
                if re.match("http/|controller/(api/|handlers/|config)", str(other))] == [], path


def test_no_struct_is_defined_twice():
    names = collections.Counter(re.findall(r"(?m)^struct (\w+) \{", "".join(SOURCES.values())))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []


def test_core_includes_no_library_for_input_or_output():
    included = {header for path in found("src/core/**/*.[ch]")
                for header in re.findall(r'#include [<"](?!core/)(.*)[>"]', path.read_text())}
    assert included and included <= {"glib.h", "stdbool.h", "stddef.h", "stdint.h", "string.h",
                                     "base/duration.h", "base/suggest.h"}


def test_state_diagram_is_drawn_from_the_table_of_transitions(steady, database):
    arrows = database.column("""
        SELECT format('    %s --> %s: %s', from_status, to_status,
                      string_agg(made_by, ', ' ORDER BY made_by))
        FROM transitions WHERE made_by <> 'adoption' AND (from_status <> to_status
                                                          OR made_by = 'scheduler')
        GROUP BY from_status, to_status ORDER BY from_status, to_status""")
    diagram = "\n".join(["```mermaid", "stateDiagram-v2", "    [*] --> creating",
                         "    [*] --> queued", *arrows, "```"])
    assert diagram in ARCHITECTURE, f"the diagram should be:\n{diagram}"


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert not anchor or anchor in anchors, (page, file, anchor)
