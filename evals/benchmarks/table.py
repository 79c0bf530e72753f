"""Print a Markdown table one row at a time."""


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells):
    print("| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |", flush=True)


def format_number(value):
    """Return `value` with one decimal place below 100, and none above."""
    return f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def format_milliseconds(seconds):
    return format_number(seconds * 1000)
