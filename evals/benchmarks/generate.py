"""Generate an extreme input for the `helpers` benchmark: python -m evals.benchmarks.generate SHAPE OUTPUT_PATH"""

import argparse
import random
from pathlib import Path


def format_function(index):
    return f"def handle_item{index}(value):\n    return shared_step(value, {index})\n"


def write_modules(directory, module_count):
    directory.mkdir()
    for index in range(module_count):
        (directory / f"module{index}.py").write_text(format_function(index))


def generate_wide_directory(directory):
    """100,000 files in one directory."""
    write_modules(directory, 100_000)


def generate_huge_file(directory):
    """A directory with one generated file of 200 MB."""
    write_modules(directory, 20)
    (directory / "generated.py").write_text("".join(map(format_function, range(20, 2_800_000))))


def generate_deep_directory(directory):
    """500 nested directories."""
    write_modules(directory, 20)
    for index in range(20, 520):
        directory /= "d"
        directory.mkdir()
        (directory / "module.py").write_text(format_function(index))


def generate_log(path):
    """A log file of 1 GB."""
    rng = random.Random(1)
    lines = (
        f"2026-01-{index % 28 + 1:02} INFO request {rng.getrandbits(64):x} took {index % 997} ms\n"
        for index in range(22_000)
    )
    block = "".join(lines)[: 1 << 20].rpartition("\n")[0] + "\n"
    with open(path, "x") as log:
        for block_index in range(1000):
            log.write(block)
            if block_index % 10 == 0:
                log.write(f"2026-01-01 ERROR payment declined {block_index}\n")


GENERATORS = {
    "wide": generate_wide_directory,
    "huge": generate_huge_file,
    "deep": generate_deep_directory,
    "log": generate_log,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shape",
        choices=GENERATORS,
        help=" ".join(f"{name}: {function.__doc__}" for name, function in GENERATORS.items()),
    )
    parser.add_argument("output_path", type=Path, help="must not exist")
    arguments = parser.parse_args()
    GENERATORS[arguments.shape](arguments.output_path)
