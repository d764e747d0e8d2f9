"""The notebook."""

import nbformat
from conftest import ROOT
from nbclient import NotebookClient


def test_the_notebook_runs_and_shows_its_results():
    notebook = nbformat.read(ROOT / "docs/notebook.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    at_once = "import matchrank; matchrank._progress.DELAY_SECONDS = 0"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(at_once))
    NotebookClient(notebook, resources={"metadata": {"path": ROOT / "docs"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert all(x in pages for x in ("matchrank model", "LightGBM", "matchrank simulation"))
    assert any("\ringest" in output.get("text", "") for output in outputs)
