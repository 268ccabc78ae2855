"""Markdown tables."""


def table(title: str, heads: list, rows: dict) -> None:
    """Print a table whose first column, under `title`, has the names of the rows."""
    print(f"\n| {title} | {' | '.join(map(str, heads))} |\n{'|---' * (len(heads) + 1)}|")
    for name, row in rows.items():
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
