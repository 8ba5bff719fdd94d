"""The reference pages and the map of the code say what the code does."""

import re

import yaml
from harness import ROOT

ROUTES = re.findall(r'\{ "([A-Z]+)", "(/[^"]*)",(.*?)\}',
                    (ROOT / "src/controller/routes.c").read_text(), re.S)
ARCHITECTURE = (ROOT / "docs/architecture.md").read_text()


def field_names(table):
    source = (ROOT / "src/controller/schemas.c").read_text()
    for macro, field in re.findall(r"#define (\w+) +(\{.*\})", source):
        source = re.sub(rf"\b{macro},", field, source)
    body = re.search(rf"field {table}\[\] = \{{(.*?)\{{ 0 \}}", source, re.S)[1]
    return set(re.findall(r'\{ "(\w+)",', body))


def test_openapi_has_every_route_and_field_and_no_other():
    document = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
    operations = {(method.upper(), path): operation for path, methods in document["paths"].items()
                  for method, operation in methods.items()}
    assert set(operations) == {(method, path) for method, path, _ in ROUTES}

    for method, path, row in ROUTES:
        operation = operations[method, path]
        documented = {one["name"] for one in operation.get("parameters", []) if "name" in one}
        body = operation.get("requestBody", {}).get("content", {}).get("application/json")
        if body:
            schema = document["components"]["schemas"][body["schema"]["$ref"].split("/")[-1]]
            documented |= set(schema["properties"])
        tables = re.findall(r"\w+_(?:fields|filters)", row)
        assert documented == set().union(*map(field_names, tables)), (method, path)


def test_api_page_names_every_route():
    def shape(route):
        return re.sub(r"\{\w+\}", "{}", route)

    page = (ROOT / "docs/api.md").read_text()
    named = {shape(route) for route in re.findall(r"`([A-Z]+ /[^`?]*)", page)}
    assert named == {shape(f"{method} {path}") for method, path, _ in ROUTES if "page." not in path}


def test_includes_point_the_way_that_the_map_says():
    allowed = {part: {part, *others.split()}
               for part, others in re.findall(r"\| `src/(\w+)` \|.*\|(.*)\|", ARCHITECTURE)}
    assert set(allowed) == {path.parent.name for path in ROOT.glob("src/*/*.c")}
    for path in ROOT.glob("src/*/*.[ch]"):
        included = set(re.findall(r'#include "(\w+)/', path.read_text()))
        assert included <= allowed[path.parent.name], path
    for part, others in allowed.items():
        assert all(part not in allowed[other] for other in others - {part}), part


def test_core_includes_no_library_for_input_or_output():
    included = {header for path in ROOT.glob("src/core/*.[ch]")
                for header in re.findall(r'#include [<"](?!core/)(.*)[>"]', path.read_text())}
    assert included and included <= {"glib.h", "stdbool.h", "stddef.h", "stdint.h", "string.h",
                                     "base/duration.h"}


def test_state_diagram_is_drawn_from_the_table_of_transitions(steady, database):
    arrows = database.column("""
        SELECT format('    %s --> %s: %s', from_status, to_status,
                      string_agg(made_by, ', ' ORDER BY made_by))
        FROM transitions WHERE made_by <> 'adoption' AND (from_status <> to_status
                                                          OR made_by = 'scheduler')
        GROUP BY from_status, to_status ORDER BY from_status, to_status""")
    diagram = "\n".join(["```mermaid", "stateDiagram-v2", "    [*] --> creating", *arrows, "```"])
    assert diagram in ARCHITECTURE, f"the diagram should be:\n{diagram}"


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert not anchor or anchor in anchors, (page, file, anchor)
