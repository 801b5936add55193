"""What the least constants at each size mean for a lemma, in words, as numbers and as a figure."""

import math
import statistics

from ibverify.output.figure import Figure, Panel, Series
from ibverify.theory.lemmas.constant import Need
from ibverify.verify.engine.trial import Trial
from ibverify.verify.statements.lemmas.growth import Growth, Trend


def conclude(trial: Trial, need: Need, growths: list[Growth], unbounded: str) -> float | None:
    """Tell the trial how its constant behaves. If that is bounded, return a value that should be more than enough.

    `unbounded` names the sizes at which no constant will do, if the search has met any.
    """
    if not growths:
        trial.fall_short("No instance was found that meets the hypotheses and on which the constant matters.")
        return None
    name, shown = need.constant.name, need.as_constant
    trends = [growth.trend if growth.name else Trend.BOUNDED for growth in growths]
    if has_draws := any(symbol.type != "count" for symbol in need.constant.depends):
        trend, worst = _for_most_draws(growths, trends), sorted(growths, key=lambda it: it.exponent)[len(growths) // 2]
        bounded = trends.count(Trend.BOUNDED)
        trial.remarks.append(f"{name} levelled off for {bounded} of {len(trends)} draws of the data.")
    else:
        trend, worst = max(zip(trends, growths, strict=True), key=lambda it: (list(Trend).index(it[0]), it[1].exponent))
    values = [value for growth in growths for value in growth.by_size.values()]
    greatest, last = max(0.0, *values), max(worst.by_size)
    trial.constant = {
        "name": name,
        "size": worst.name or None,
        "by_size": {str(size): shown(value) for size, value in worst.by_size.items()},
        "greatest": max(map(shown, values)),
        "exponent": -worst.exponent + 0.0 if need.is_inverted else worst.exponent,
    }
    trial.figures += _figures(name, growths, need) if worst.name else []
    if unbounded or math.isinf(greatest):
        trial.finding = f"no {name} will do"
        trial.missed = f"Even at {unbounded or 'one size'}, instances were found that need an ever more extreme {name}."
    elif trend is Trend.GROWING:
        law = worst.law(is_inverted=need.is_inverted)
        trial.finding = f"{name} {'falls' if need.is_inverted else 'grows'} like {law}"
        reached = f"{shown(worst.by_size[last]):.4g} at {worst.name} = {last}"
        trial.missed = f"{trial.finding}, to {reached}. Finitely many sizes refute no rate."
    elif trend is Trend.UNCLEAR:
        trial.fall_short(
            f"Up to {worst.name} = {last}, the sizes cannot tell whether {name} stays bounded. "
            "--profile paper goes further."
        )
    else:
        trial.finding = f"{name} = {shown(greatest):.4g} was enough" + (" for these draws" if has_draws else "")
        trial.remarks += [f"The sizes reached {worst.name} = {last}."] if worst.name else []
        return float(f"{shown(max(greatest, 1e-3) * (1e6 if has_draws else 100)):.2g}")
    return None


def _for_most_draws(growths: list[Growth], trends: list[Trend]) -> Trend:
    """Return the trend over draws of the data. Some draws take far longer than others to level off."""
    growing, bounded = (trends.count(trend) / len(trends) for trend in (Trend.GROWING, Trend.BOUNDED))
    typical = statistics.median(growth.exponent for growth in growths)
    if growing >= (2 / 3 if typical >= 0.15 else 0.9):
        return Trend.GROWING
    return Trend.BOUNDED if bounded >= 2 / 3 and growing <= 0.1 and typical < 0.05 else Trend.UNCLEAR


def _figures(name: str, growths: list[Growth], need: Need) -> list[Figure]:
    panels = []
    for size in dict.fromkeys(growth.name for growth in growths):
        own = [growth for growth in growths if growth.name == size]
        # The draws are one series, which a NaN breaks between each two of them.
        x = [place for growth in own for place in (*growth.by_size, math.nan)][:-1]
        y = [need.as_constant(value) for growth in own for value in (*growth.by_size.values(), math.nan)][:-1]
        series = Series(f"{len(own)} draws of the data", x, y) if own[1:] else Series("best found", x, y, "points")
        finite = [value for value in y if math.isfinite(value)]
        is_wide = bool(finite) and max(finite) > 8 * min(finite) > 0
        panels.append(
            Panel(size, f"{'greatest' if need.is_inverted else 'least'} {name}", (series,), log_x=True, log_y=is_wide)
        )
    caption = f"At each size, the best constant {name} that fits every instance which the search found."
    return [
        Figure(f"constant-{need.claim_id}", f"{need.claim_id}: the constant {name} by size", caption, tuple(panels))
    ]
