"""The files that must stay in step with each other."""

import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import jupytext
import pytest
import yaml

import companion

ROOT = Path(__file__).parent.parent
SECTIONS = [
    "The claim",
    "The idea",
    "Derivation",
    "Implementation",
    "Experiment",
    "Explore",
    "Verdict",
    "Exercises",
]


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


TOC = yaml.safe_load(read("_toc.yml"))
PAGES = [f"{entry['file']}.md" for part in TOC["parts"] for entry in part["chapters"]]
# The front and back matter lie directly in book/, and the chapters one folder down.
CHAPTERS = [page for page in PAGES if page.count("/") == 2 and "/index" not in page]


def python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=ROOT, text=True)


def test_every_page_is_in_the_table_of_contents():
    pages = (path.relative_to(ROOT).as_posix() for path in ROOT.glob("book/**/*.md"))
    assert {page for page in pages if "/." not in page} == {*PAGES, f"{TOC['root']}.md"}


def test_nbmake_collects_every_chapter():
    listed = python("-m", "pytest", "--nbmake", "book/", "--collect-only", "-q")
    assert sorted(re.findall(r"^(\S+\.md)::", listed, re.M)) == sorted(CHAPTERS)


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_a_chapter_has_every_part(chapter):
    text = read(chapter)
    assert text.count("{admonition} Solution") == 2
    assert "\nfigure(" in text and "\nslider(" in text
    if "/guides/" not in chapter:
        assert re.findall(r"^## (.+)", text, re.M) == SECTIONS
        assert text.count("= Claim(") == text.count(".conclude(") > 0
        assert "\nlisting(" in text


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_a_chapter_leaves_long_computations_to_the_package(chapter):
    cells = jupytext.read(ROOT / chapter).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    assert not [
        node.name
        for node in ast.parse(code).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
        and not node.name.startswith("draw")
        and node.end_lineno - node.lineno >= 12
    ]


def test_docstrings_name_chapters_that_exist():
    source = "".join(read(path) for path in ROOT.glob("src/**/*.py"))
    assert set(re.findall(r"book/[\w/-]+\.md", source)) <= set(PAGES)


def test_the_reference_has_every_public_function_with_an_example_and_a_chapter():
    public = {
        f"{module.__name__}.{name}": getattr(module, name).__doc__
        for module in (companion, companion.xor)
        for name in module.__all__
        if name != "xor"
    }
    assert set(re.findall(r"autofunction:: (\S+)", read("book/api.md"))) == set(public)
    assert not [
        n for n, doc in public.items() if ">>>" not in doc or "book/" not in doc
    ]


# Instruments, which are all the other modules, are layer 0.
LAYERS = {"xor": 1, "_depth": 1, "_beyond": 2, "_digits": 2, "_book": 3, "_site": 4}
FIRST_ALLOWED = {"IPython": 3, "ipywidgets": 3, "sphinx": 4, "docutils": 4}


def imported(path):
    for node in ast.walk(ast.parse(read(path))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_one_way():
    package = ROOT / "src" / "companion"
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        layer = LAYERS.get(path.relative_to(package).parts[0].removesuffix(".py"), 0)
        for top, *rest in imported(path):
            needs = FIRST_ALLOWED.get(top, 0)
            if top == "companion" and rest:
                needs = LAYERS.get(rest[0], 0)
            assert needs <= layer, f"{path} imports {top}.{'.'.join(rest)}"


def test_the_readmes_example_needs_none_of_the_books_tools():
    (example,) = re.findall(r"```python\n(.*?)```", read("README.md"), re.S)
    absent = ["IPython", "ipywidgets", "matplotlib", "pandas", "sklearn", "sphinx"]
    hide = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
    assert "trace_ratio" in python("-c", hide + example)


def test_each_planted_fault_still_has_its_place():
    for fault in tomllib.loads(read("tests/faults/faults.toml")).values():
        assert read(f"src/companion/{fault['file']}").count(fault["right"]) == 1
        assert f"book/{fault['chapter']}.md" in CHAPTERS


def test_environment_yml_repeats_pyproject():
    project = tomllib.loads(read("pyproject.toml"))["project"]
    *conda, pip = yaml.safe_load(read("environment.yml"))["dependencies"]
    listed = {
        entry.replace("pytorch-cpu", "torch").replace("matplotlib-base", "matplotlib")
        for entry in conda + pip["pip"]
    }
    wanted = {*project["dependencies"], *project["optional-dependencies"]["book"]}
    assert listed - {"python=3.11", "pip", "--editable ."} == wanted


def test_importing_companion_loads_nothing_heavy():
    loaded = python("-c", "import sys, companion; print(*sys.modules)").split()
    assert {"torch", "matplotlib", "sphinx", "IPython"}.isdisjoint(loaded)
