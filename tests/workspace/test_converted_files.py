"""Gzipped text and notebooks, which need no optional dependency."""

import gzip
import json

from tests.support.harness import write_files


def create_notebook(*cells):
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}, indent=1)


def test_notebook_is_rendered_as_cells_and_text_output(open_session):
    image = "iVBORw0KGgo" * 50
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": ["10%\r", "100%\r\n", "naïve\n"]},
        {"output_type": "display_data", "data": {"image/png": image, "text/plain": ["<Figure>"]}},
        {"output_type": "execute_result", "data": {"text/html": "<b>7</b>", "text/plain": "<IPython.HTML object>"}},
        {"output_type": "error", "ename": "E", "evalue": "v", "traceback": ["\x1b[0;31mKeyError\x1b[0m: 'k'"]},
    ]
    content = create_notebook(
        {"cell_type": "markdown", "source": f"# Title\n![](data:image/png;base64,{image})"},
        {"cell_type": "code", "source": ['x = "a"\n', "plot(x)"], "outputs": outputs},
    )
    saved_on_windows = "\ufeff" + content.replace("\n", "\r\n")
    session = open_session(
        {"a.ipynb": content, "b.ipynb": saved_on_windows, "conflict.ipynb": "<<<<<<< HEAD\nplot(x)\n"}
    )
    assert session.evaluate_json("read_file('a.ipynb')").split("\n") == [
        *("# %% cell 1 [markdown]", "# Title", "![](data:image/png;base64,)", "# %% cell 2", 'x = "a"', "plot(x)"),
        *("# %% output", "100%", "naïve", "<Figure> [image/png]", "<b>7</b>", "KeyError: 'k'", ""),
    ]
    for _ in ("without the index", "with the index"):
        assert session.grep_locations("r'^plot'") == ["a.ipynb:6", "b.ipynb:6", "conflict.ipynb:2"]
        assert session.grep_locations("'iVBORw0KGgo|cell_type'") == []
        assert session.evaluate_json("sorted(row.file for row in search('naïve'))") == ["a.ipynb", "b.ipynb"]
        session.wait_for_index()
    assert "open(path) gives its JSON" in session.run_failing("json.loads(read_file('a.ipynb'))")
    assert session.evaluate_json("json.load(open('a.ipynb'))['nbformat']") == 4


def test_gzip_log_is_decompressed(open_session, root):
    log = "".join(f"request {number} served\r\n" for number in range(1, 100_001)).encode()
    session = open_session({"app.log.1.GZ": gzip.compress(log, 1) + gzip.compress(b"disk failure\n")})
    for _ in ("without the index", "with the index"):
        assert session.grep_locations("'request 99999 |failure'") == ["app.log.1.GZ:99999", "app.log.1.GZ:100001"]
        assert session.evaluate_json("search('disk failures')[0].end_line") == 100_001
        session.wait_for_index()
    assert session.evaluate_json("read_file('app.log.1.GZ', -2)") == "request 100000 served\ndisk failure\n"
    write_files(root, {"truncated.gz": gzip.compress(log, 1)[:999]})
    assert "truncated.gz is a damaged gzip file" in session.run("grep('absent')")
