"""Every way in which session code can read a file."""

CANARY = "hunter2b"
SOURCE_WITH_CANARY = f"def {CANARY}_function():\n    return 'hunter2'\n"
"""Every entry of READ_CALLS shows CANARY for a readable Python file with this content."""
READ_CALLS = [
    "grep('hunter2')",
    "grep('hunter2', path)",
    "grep('hunter2', ignored=True)",
    r"grep('hunter2.*\n', context=3)",
    "grep_read('hunter2', path)",
    "read_file(path)",
    "read_file(path, 1, 5, encoding='latin-1')",
    "read_files([path])",
    "search('hunter2', path)",
    "outline(path)",
    "show(f'Error\\nFile \"{path}\", line 1')",
    "search(f'hunter2\\nFile \"{path}\", line 1')",
    "show(path)",
    "show(f'{path}:1')",
    "show(f'{path}:1-2')",
    "show({'file': path, 'line_number': 1})",
    "read_symbol(f'{path}:1')",
    "find_pattern('def $NAME(): $$$', 'python', path)",
    "cite(path, 1, 2).text",
    "open(path).read()",
    "Path(path).read_bytes()",
    "Path(path).read_text()",
    "__import__('linecache').updatecache(path)",
    "descriptor = os.open(path, os.O_RDONLY); data = os.read(descriptor, 999); os.close(descriptor); data",
]


def find_revealing_calls(session, path):
    """Return the entries of READ_CALLS whose reply, or error, shows CANARY."""
    return [call for call in READ_CALLS if CANARY in session.execute(f"path = {path!r}\n{call}").text]
