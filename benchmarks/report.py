"""Markdown tables and the chart. A result is a row, and its contenders' seconds in each round."""

from statistics import median

from compilers import JAX, NUMBA
from contenders import JIT, NUMPY, TENSORWIRE

_FROM_SECONDS = {"ms": lambda s: s * 1e3, "us": lambda s: s * 1e6}  # any other unit is a rate


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _spread(values, suffix):
    return f"{_number(median(values))}{suffix} ({_number(min(values))} to {_number(max(values))})"


def _table(head, lines):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *lines))


def _comparisons(results):
    """Each ratio, with our speed-up in each round. Pairing by round cancels the machine's drift."""
    for row, seconds in results:
        for ratio in row.ratios:
            if {ratio.ours, ratio.rival} <= seconds.keys():
                pairs = zip(seconds[ratio.rival], seconds[ratio.ours], strict=True)
                title = row.title + ratio.ours.removeprefix(TENSORWIRE)
                yield title, ratio, [rival / ours for rival, ours in pairs]


def ratios(results):
    lines = []
    for title, ratio, speeds in _comparisons(results):
        found, target, met = _spread(speeds, "x the speed"), "", None
        if ratio.speed:
            target, met = f"at least {ratio.speed}x", median(speeds) >= ratio.speed
        elif ratio.time:
            times = [1 / each for each in speeds]
            found = _spread(times, "x the time")
            target, met = f"at most {ratio.time}x", median(times) <= ratio.time
        lines.append([title, ratio.rival, found, target, _verdict(met)])
    return _table(["work", "against", "median (range)", "target", "met"], lines)


def compiled(results):
    """The rows of `tw.jit`: each contender's speed against NumPy's, or a dash if it is absent."""
    every = {"without jit": TENSORWIRE, "`tw.jit`": JIT, "`jax.jit`": JAX, NUMBA: NUMBA}
    present = {name for _, seconds in results for name in seconds}
    columns, lines = {head: name for head, name in every.items() if name in present}, []
    for row, seconds in results:
        speeds = {
            name: [numpy / own for numpy, own in zip(seconds[NUMPY], rounds, strict=True)]
            for name, rounds in seconds.items()
            if NUMPY in seconds
        }
        cells = [_spread(speeds[name], "x") if name in speeds else "-" for name in columns.values()]
        least = row.ratios[0].speed
        met = median(speeds[JIT]) >= least if least and JIT in speeds else None
        lines.append([row.title, *cells, f"at least {least}x" if least else "", _verdict(met)])
    return _table(["speed against NumPy", *columns, "target", "met"], lines)


def costs(measured):
    """The table for what `compile_cost` measures: two figures, and the second over the first."""
    lines = []
    for title, unit, firsts, seconds, most in measured:
        each = [second / first for first, second in zip(firsts, seconds, strict=True)]
        cells = _spread(firsts, f" {unit}"), _spread(seconds, f" {unit}"), _spread(each, "x")
        lines.append([title, *cells, f"at most {most}x", _verdict(median(each) <= most)])
    return _table(["cost of `tw.jit`", "from", "to", "ratio", "target", "met"], lines)


def _verdict(met):
    return {True: "yes", False: "**no**", None: ""}[met]


def figures(results):
    lines = []
    for row, seconds in results:
        convert = _FROM_SECONDS.get(row.unit, lambda s: 1 / s)
        for place, (name, rounds) in enumerate(seconds.items()):
            values = [convert(each) for each in rounds]
            lines.append(["" if place else row.title, name, _spread(values, f" {row.unit}")])
    return _table(["work", "contender", "median (range)"], lines)


def memory(measured):
    lines = [
        [
            title,
            name,
            f"{client:.1f}",
            f"{server:.1f}",
            f"at most {most}",
            _verdict(max(client, server) <= most),
        ]
        for title, name, client, server, most in measured
    ]
    return _table(["resident memory, MiB", "contender", "client", "server", "target", "met"], lines)


def chart(results, path):
    """A bar for each ratio, from 1 on a logarithmic axis, with its range and its target."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    bars = list(_comparisons(results))
    figure = Figure(figsize=(9, 1 + 0.26 * len(bars)), layout="constrained")
    axes = figure.subplots()
    for y, (_, ratio, speeds) in enumerate(bars):
        middle = median(speeds)
        axes.barh(y, middle - 1, left=1, color="#2a7ab9" if middle >= 1 else "#d9822b")
        axes.plot([min(speeds), max(speeds)], [y, y], color="#444444", linewidth=0.8)
        axes.text(1.01, y, f"{_number(middle)}x", va="center", transform=axes.get_yaxis_transform())
        if ratio.speed or ratio.time:
            axes.plot(ratio.speed or 1 / ratio.time, y, "kd", markersize=4)
    labels = [f"{title} / {ratio.rival}".replace("`", "") for title, ratio, _ in bars]
    axes.set_yticks(range(len(bars)), labels)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:.2g}" if value < 1 else f"{value:g}")
    axes.set(ylim=(len(bars) - 0.4, -0.6), xlabel="tensorwire's speed over the other's; ◆ target")
    axes.axvline(1, color="black", linewidth=0.8)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tensorwire"}):
        figure.savefig(path, dpi=90)
