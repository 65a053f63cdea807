"""The measurements in words: the manual's tables, and the rankings that say what to fix."""

from collections.abc import Iterable
from math import isfinite, isnan, log10
from pathlib import Path

from benchmarks.job import up_to
from benchmarks.jobs import JOBS
from benchmarks.measurements import Measurement, Measurements
from benchmarks.targets import targets

MARK = "<!-- `python -m benchmarks --report` writes everything below. -->"
SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: float) -> str:
    if not isfinite(value):
        return "" if isnan(value) else "∞"
    return f"{value:.0e}" if 0 < abs(value) < 1e-3 else f"{float(f'{value:.3g}'):,.10g}"


def _size(n: int) -> str:
    return "10" + str(int(log10(n))).translate(SUPERSCRIPTS) if log10(n).is_integer() else str(n)


def _where(each: Measurement) -> str:
    return f"`{each.job}`, {'' if each.tool == 'plain' else each.tool + ', '}{each.place}"


def table(header: list[str], rows: Iterable[list[str]], numeric: range) -> str:
    rule = ["--:" if index in numeric else "---" for index in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def target_table(found: Measurements) -> str:
    rows = []
    for target in targets(found):
        value, worst = target.worst
        place = _where(worst) if worst and len(target.values) > 1 else ""
        bound = f"{'≥' if target.at_least else '≤'} {target.bound:,g}"
        rows.append([target.what, bound, number(value), target.verdict, place])
    return table(["figure", "target", "measured", "met", "worst case"], rows, range(1, 3))


def _verb_row(found: Measurements, name: str) -> list[str]:
    def milliseconds(each: Measurement) -> str:
        return "fails" if each.fault else number(1e3 * each.seconds)

    def cold_and_warm(tool: str) -> str:
        each = next(iter(found.series(name, tool)), None)
        return f"{number(1e3 * each.first)} / {milliseconds(each)}" if each else ""

    plain = found.series(name)
    tied, untied = ([each for each in plain if each.tied == wanted] for wanted in (True, False))
    odd = "" if plain[0].n == 100 else f" (from {plain[0].n:,})"
    return [
        f"`{name}`{odd}",
        cold_and_warm("plain"),
        *(milliseconds(found.at(name, n)) for n in up_to(7)[1:]),
        number(tied[-1].seconds / found.at(name, tied[-1].n).seconds) if tied else "",
        number(round(untied[-1].mebibytes, 0)),
        cold_and_warm("jit"),
        cold_and_warm("vmap"),
        "".join(map(milliseconds, found.series(name, "cli")[:1])),
    ]


def _peer_row(found: Measurements, name: str, peer: str) -> list[str]:
    tried = found.series(name, peer)
    ratios = [
        f"{number(found.speed_up(each))} at {_size(each.n)}{each.tied * ' tied'}" for each in tried if not each.fault
    ]
    gaps = [number(float(f"{found.disagreement(each):.0e}")) for each in tried if not each.fault]
    faults = dict.fromkeys(each.fault.split(":")[0].replace("RuntimeError", "fails") for each in tried if each.fault)
    compared = ", ".join(gaps) if JOBS[name].peer(peer).same_answer else ""
    return [f"`{name}`", f"`{peer}`", ", ".join([*ratios, *faults]), compared]


def tables(found: Measurements, plot: str) -> str:
    versions = {package: version for each in found for package, version in each.versions.items() if package != "jax"}
    verbs = table(
        ["job", "plain", *map(_size, up_to(7)[1:]), "tied", "MiB", "`jit`", "`vmap`", "command"],
        (_verb_row(found, name) for name in JOBS if found.series(name)),
        range(1, 12),
    )
    peers = table(
        ["job", "peer", "times faster, at n", "answers differ by"],
        (_peer_row(found, name, p.name) for name, job in JOBS.items() for p in job.peers if found.series(name, p.name)),
        range(0),
    )
    return f"""Measured on {found.machine}.
Peers: {", ".join(f"{package} {version}" for package, version in versions.items()) or "none"}.

## Targets

{target_table(found)}

![Warm time against the number of rows, beside the peers]({plot})

## Functions

Milliseconds. A pair is cold / warm at the job's smallest size, which is n = 100 unless its name says otherwise. The
powers of ten are warm plain calls. *Tied* is the time on tied rows over that on untied, and *MiB* the peak memory, each
at the largest size run. The warm `vmap` time is for one data set of the batch.

{verbs}

## Peers

A peer's warm time over that of our plain call, and the relative difference of the answers at each of those sizes. ∞
means that one of them is not a number.

{peers}
"""


def write_page(found: Measurements, page: Path) -> None:
    method, _ = page.read_text().split(MARK)
    page.write_text(f"{method}{MARK}\n\n{tables(found, page.with_suffix('.png').name)}")


def rankings(found: Measurements, length: int = 20) -> str:
    """Each job's worst case, by each measure."""
    measures = {
        "Times faster than a peer": found.speed_ups(),
        "Growth in time for ten times the rows": found.growths("seconds"),
        "Growth in memory for ten times the rows": found.growths("mebibytes"),
        "Difference from the plain call's answer": found.disagreements(),
    }
    lines = []
    for title, ranked in measures.items():
        worst = {}
        for value, each in ranked:
            worst.setdefault(each.job, f"{number(value):>10}  {_where(each)}")
        lines += ["", title, *list(worst.values())[:length]]
    faults = [f"  {_where(each)}: {each.fault}" for each in found if each.fault]
    return "\n".join(lines + ["", "Failed or skipped"] * bool(faults) + faults).replace("`", "")
