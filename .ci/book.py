"""Builds the manual's site with mdBook, and checks its links.

usage: python .ci/book.py MDBOOK SITE

The pages keep their places in the repository, so the same relative links work in both.
"""

import ast
import copy
import html
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "python/matchrank"
API = "docs/python-api.md"
# The manual links to files in these.
SOURCES = ("README.md", "CHANGELOG.md", "LICENSE", "docs", "examples", "pipelines")


def summary() -> str:
    """The table of contents follows the README's table of pages."""
    lines = ["[matchrank](README.md)"]
    table = (ROOT / "README.md").read_text("utf-8").split("## Manual")[1]
    for part, pages in re.findall(r"(?m)^\| (\w+) \| (\[.*) \|$", table):
        lines += ["", f"# {part}", ""]
        for link in pages.split(", "):
            lines.append(f"- {link}")
            if link.endswith("(docs/python.md)"):
                lines.append(f"  - [Python API]({API})")
    return "\n".join(lines) + "\n"


def signature(function: ast.FunctionDef, name: str) -> str:
    arguments = copy.deepcopy(function.args)
    arguments.args = [x for x in arguments.args if x.arg != "self"]
    returns = ast.unparse(function.returns) if function.returns else "None"
    result = "" if returns == "None" else f" -> {returns}"
    if "property" in map(ast.unparse, function.decorator_list):
        return f"{name}: {returns}"
    line = f"{name}({ast.unparse(arguments)}){result}"
    if len(line) <= 80:
        return line
    # A comma inside an annotation's brackets does not end an argument.
    parts = re.split(r", (?=\*|\w+:)", ast.unparse(arguments))
    return f"{name}(\n" + "".join(f"    {x},\n" for x in parts) + f"){result}"


def describe(item: ast.FunctionDef | ast.ClassDef, name: str) -> Iterator[str]:
    """The paragraphs on a function, or on a class and its public members."""
    yield f"{'###' if '.' in name else '##'} `{name}`"
    if isinstance(item, ast.FunctionDef):
        yield f"```python\n{signature(item, name)}\n```"
    yield ast.get_docstring(item) or ""
    if isinstance(item, ast.FunctionDef):
        return
    for member, following in zip(item.body, [*item.body[1:], None], strict=True):
        match member, following:
            case ast.FunctionDef(name="__init__") as init, _ if name == "Server":
                # Users make a server themselves, and get the other classes from functions.
                yield f"```python\n{signature(init, name)}\n```"
            case ast.FunctionDef() as method, _ if not method.name.startswith("_"):
                yield from describe(method, f"{name}.{method.name}")
            case ast.AnnAssign(target=ast.Name(id=field)) as typed, ast.Expr(ast.Constant(doc)):
                yield f"### `{name}.{field}`"
                yield f"```python\n{name}.{ast.unparse(typed)}\n```\n\n{doc!s}"


def python_api() -> str:
    """Reads the package's source, so the site needs no build of the extension module."""

    def parse(name: str) -> ast.Module:
        return ast.parse((PACKAGE / f"{name}.py").read_text("utf-8"))

    package = parse("__init__")
    items = [
        item
        for line in package.body
        if isinstance(line, ast.ImportFrom) and line.module != "_native"
        for item in parse(str(line.module)).body
        if isinstance(item, ast.FunctionDef | ast.ClassDef)
        and item.name in [alias.name for alias in line.names]
    ]
    # The functions are where a reader starts, and the errors come last.
    items.sort(key=lambda x: (isinstance(x, ast.ClassDef), x.name.endswith(("Error", "Warning"))))
    paragraphs = ["# Python API", ast.get_docstring(package) or ""]
    paragraphs += [text for item in items for text in describe(item, item.name)]
    return "\n\n".join(paragraphs) + "\n"


def gather(pages: Path) -> None:
    pages.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, pages / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, pages / name)
    (pages / API).write_text(python_api(), "utf-8")
    (pages / "SUMMARY.md").write_text(summary(), "utf-8")
    # mdBook publishes a README as index.html, but does not change the links to it.
    for page in pages.rglob("*.md"):
        if page.name != "SUMMARY.md":
            text = re.sub(r"README\.md(?=[)#])", "index.md", page.read_text("utf-8"))
            page.write_text(text, "utf-8")


def broken_links(site: Path) -> Iterator[str]:
    for page in sorted(site.rglob("*.html")):
        for link in re.findall(r'<\w+ [^>]*?(?:href|src)="([^"]+)"', page.read_text("utf-8")):
            url = urlsplit(html.unescape(link))
            if url.scheme or url.path == "/":
                continue
            target = page.parent / unquote(url.path) if url.path else page
            anchor = f'id="{unquote(url.fragment)}"'
            if not target.is_file() or (url.fragment and anchor not in target.read_text("utf-8")):
                yield f"{page.relative_to(site)} has a broken link: {link}"


def main(mdbook: str, site: Path) -> int:
    with tempfile.TemporaryDirectory() as book:
        gather(Path(book, "pages"))
        shutil.move(Path(book, "pages/docs/book.toml"), book)
        subprocess.run([mdbook, "build", book, "--dest-dir", site], check=True)
    faults = list(broken_links(site))
    faults += [
        f"The README's table of pages lacks docs/{page.name}"
        for page in ROOT.glob("docs/*.md")
        if not (site / "docs" / f"{page.stem}.html").is_file()
    ]
    if not any(site.glob("searchindex*")):
        faults.append("The site has no index for its search")
    print("\n".join(faults) or f"The site is {site / 'index.html'}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]).resolve()))
