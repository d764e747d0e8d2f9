"""The rules of docs/architecture.md, held against the source."""

import graphlib
import re
from collections import Counter, defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src"
TABLE = (ROOT / "docs/architecture.md").read_text().split("## The source")[1].split("## ")[0]
# The second column of the table of folders. Each may import only those before it.
FOLDERS = re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\|[^|]*\|([^|]*)", TABLE)))
# The code names these layers' folders without the layer.
GROUPS = ["base", "data", "learn", "engine"]
IN_MEMORY = ["features", "pairs", "model", "score", "evaluate", "train", "market"]


def code_of(file):
    """A file without its comments and its unit tests."""
    return re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]\nmod tests {")[0])


def module_of(file):
    parts = file.relative_to(SOURCE).with_suffix("").parts
    return tuple(part for part in parts[parts[0] in GROUPS :] if part not in ("mod", "lib"))


# A file named `no_*` takes the place of another where a Cargo feature is off.
SKIPPED = re.compile(r"main|build|testing|plain|no_\w+")
SOURCES = [file for file in SOURCE.rglob("*.rs") if not SKIPPED.fullmatch(file.stem)]
FILES = {module_of(file): code_of(file) for file in SOURCES if module_of(file)}


def paths_in(tree):
    """The paths of `a::{b, c::{d, e}}`."""
    while inner := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        items = [inner[1] + item.strip() for item in inner[2].split(",") if item.strip()]
        tree = tree[: inner.start()] + ",".join(items) + tree[inner.end() :]
    return [tuple(path.split(" as ")[0].strip().split("::")) for path in tree.split(",")]


def defining_file(path):
    """Follows a folder's re-exports to the file that defines an item."""
    module = max((path[:n] for n in range(len(path) + 1) if path[:n] in FILES), key=len, default=())
    for tree in re.findall(r"pub use ([^;]+);", FILES.get(module, "")):
        for export in paths_in(tree):
            if export[-1:] == path[len(module) :][:1] and module + export[:1] in FILES:
                return defining_file(module + export)
    return module


def imports_of(module):
    trees = re.findall(r"\buse ((?:crate|super)::[^;]+);", FILES[module])
    trees += re.findall(r"\b((?:crate|super)(?:::\w+)+)", FILES[module])
    paths = [path for tree in trees for path in paths_in(tree)]
    whole = [(module[:-1] if path[0] == "super" else ()) + path[1:] for path in paths]
    # In a layer that is one folder, `crate` is that folder, unless it brings in a lower one.
    whole = [x if x[0] in FOLDERS else (module[0], *x) for x in whole]
    return {defining_file(path) for path in whole} - {module, ()}


def test_no_files_import_each_other_in_a_circle():
    imports = {module: imports_of(module) for module in FILES}
    assert ("features", "college_set") in imports[("train", "batch")]
    graphlib.TopologicalSorter(imports).prepare()


def test_imports_between_folders_point_one_way():
    backward = [
        (module, other)
        for module in FILES
        for other in imports_of(module)
        if FOLDERS.index(other[0]) > FOLDERS.index(module[0])
    ]
    assert backward == []


def test_no_type_name_has_two_meanings():
    homes = defaultdict(set)
    for module, code in FILES.items():
        for name in re.findall(r"(?m)^(?:pub\S* )?(?:struct|enum|trait|type) (\w+)", code):
            homes[name].add(module)
    assert homes["Model"] == {("trained", "model")}
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}


def test_the_algorithms_know_no_path_no_terminal_and_not_the_whole_settings():
    outside = re.compile(r"\b(std::fs|Path|File|Config|println|eprintln)\b")
    for module, code in FILES.items():
        if module[0] in IN_MEMORY and "#[test]" not in code:
            assert not outside.search(code), module


def test_every_public_item_is_used():
    """The compiler cannot tell that an item which one layer offers has no user in the others."""
    folders = (SOURCE, ROOT / "python/src", ROOT / "tests/suite", ROOT / "examples")
    code = "".join(file.read_text() for folder in folders for file in folder.rglob("*.rs"))
    uses = Counter(re.findall(r"\w+", re.sub(r"pub use [^;]+;", "", code)))
    items = re.findall(r"pub (?:const )?(?:fn|const|struct|enum|trait|type) (\w+)", code)
    assert len(items) > 500 and [name for name in items if uses[name] == 1] == []
