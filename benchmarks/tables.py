"""Print a benchmark's table, and put it in its place in docs/benchmarks.md."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"


def publish(name, header, rows):
    """Replace what stands between ``<!-- name -->`` and the next ``<!-- end -->``."""
    lines = [header, ["---"] * len(header), *rows]
    table = "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
    print(table, end="\n\n", flush=True)
    place = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    page = place.sub(lambda found: f"{found[1]}\n{table}\n\n{found[2]}", PAGE.read_text("utf-8"))
    PAGE.write_text(page, "utf-8")
