"""Worker process: formats helper results to fit a size.

A helper returns a `results.Result` of `results.Row`s with a formatter, and the formatter calls one of:

- `summary.format_rows`: rows that have a `file`, grouped by file. `results.create_row_result` is the shortcut.
- `summary.format_paths`: a list of paths.
- `pager.format_first_page`: any lines, in order.
- `pager.fit_layouts`: the most detailed of several layouts that fits.

Each of them queues what it leaves out for `more()`.
"""
