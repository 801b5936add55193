"""What the least constants at each size and end mean for a lemma, in words, as numbers and as a figure.

The worst news decides. An instance that no constant fits comes first, then growth with a size, then growth toward an
end, and then anything that stayed unclear. Only if there is none of these is the constant taken to be bounded.
"""

import math
import statistics
from dataclasses import dataclass, field

from ibverify.language.lemmas.constant import Need
from ibverify.language.variables import Typed
from ibverify.output.figure import Figure, Panel, Series
from ibverify.verify.engine.trial import Finding, Trial
from ibverify.verify.lemmas.ends import End, Ends
from ibverify.verify.lemmas.growth import Growth, Trend
from ibverify.verify.lemmas.instances import Sizes


@dataclass
class Findings:
    """What is known of a lemma's constant so far."""

    need: Need
    growths: list[Growth] = field(default_factory=list)
    ends: list[Ends] = field(default_factory=list)
    least: int = 1
    """The size from which on the statement is judged. Only O can start late."""
    greatest: float = -math.inf
    """The greatest constant that a single instance needed, besides those in `growths` and `ends`."""
    hopeless: Sizes | None = None
    """Sizes at which no constant will do."""
    unreached: list[Typed] = field(default_factory=list)
    """The counts that have no bound, and could not be enlarged within the hypotheses."""
    late: list[Growth] = field(default_factory=list)
    """The sequences at a large count that the constant may depend on. They may level off far beyond their reach."""
    spike: str = ""
    """A lone size that needs a greater constant than all others. Larger ones like it would not be found."""

    def note(self, scanned: Growth) -> None:
        """Take in the constants of one instance at many sizes, among them every size up to 100 if those are cheap."""
        values = scanned.by_size
        self.greatest = max([self.greatest, *values.values()])
        size = max(values, key=values.__getitem__, default=0)
        if 50 < size <= 100:
            others = [value for at, value in values.items() if not 50 < at <= 100]
            neighbours = [2 * values.get(size + step, 0) for step in (-1, 1)]
            if values[size] > 1.01 * max(0, *others, *neighbours):
                self.spike = f"{scanned.name} = {size}"

    @property
    def overall(self) -> float:
        """The greatest constant that was needed anywhere."""
        hopeless = math.inf if self.hopeless else -math.inf
        return max(self.greatest, self.greatest_by_size, self._greatest_at_ends, hopeless)

    @property
    def end(self) -> End | None:
        """The end with the worst trend, if the constant did not settle at all of them."""
        unsteady = (it.unsteady for it in self.ends if it.unsteady)
        ends = [it.worst for it in self.ends if it.worst]
        ends += [end for end in unsteady if max(end.by_depth.values()) > 1.2 * self.greatest_by_size]
        return max(ends, key=lambda end: end.trend, default=None)

    @property
    def far_counts(self) -> set[str]:
        """The names of the counts that paths have followed far enough to judge them."""
        return {count.name for it in self.ends for count in it.far_counts}

    @property
    def greatest_by_size(self) -> float:
        return max((value for growth in self.growths for value in growth.by_size.values()), default=-math.inf)

    @property
    def is_unbounded_at_fixed_sizes(self) -> bool:
        end = self.end
        return self.hopeless is not None or (end is not None and end.trend is Trend.GROWING and not end.counts)

    @property
    def is_growing(self) -> bool:
        return Trend.GROWING in map(self._trend, self.growths) or any(it.is_growing for it in self.ends)

    def conclude(self, trial: Trial) -> float | None:
        """Tell the trial how its constant behaves. If that is bounded, return a value that is more than enough."""
        need, end = self.need, self.end
        name, shown, moves = need.constant.name, need.as_constant, "falls" if need.is_inverted else "grows"
        has_draws = any(symbol.type != "count" for symbol in need.constant.depends)
        trend, worst = self._by_size(trial, has_draws=has_draws)
        greatest = self.overall
        if greatest == -math.inf:
            trial.fall_short("No instance was found that meets the hypotheses and on which the constant matters.")
            return None
        listed = [shown(value) for growth in self.growths for value in growth.by_size.values()]
        is_listed = listed and (trend is Trend.GROWING or need.is_inverted)
        numbers: dict[str, object] = {
            "name": name,
            "size": worst.name or None,
            "by_size": {str(size): shown(value) for size, value in worst.by_size.items()},
            "greatest": max(listed) if is_listed else shown(greatest),
            "exponent": -worst.exponent + 0.0 if need.is_inverted else worst.exponent,
        }
        trial.finding = finding = Finding(numbers)
        trial.figures += self._figures()
        if greatest == math.inf:
            infinite = ({it.name: size} for it in self.growths for size in it.by_size if it.by_size[size] == math.inf)
            sizes = {it.name: size for it, size in (self.hopeless or {}).items()} or next(infinite, {})
            where = ", ".join(f"{count} = {size}" for count, size in sizes.items() if count)
            where = end.example if end and math.inf in end.by_depth.values() else where or "some instances"
            finding.summary = f"no {name} will do"
            finding.failure = f"At {where} the inequality fails whatever {name} is."
        elif trend is Trend.GROWING:
            law, last = worst.law(is_inverted=need.is_inverted), max(worst.by_size)
            finding.summary = f"{name} {moves} {f'like {law}' if law else f'as {worst.name} → ∞'}{worst.along}"
            reached = f"{shown(worst.by_size[last]):.4g} at {worst.name} = {last}"
            finding.failure = f"{finding.summary}, to {reached}. Finitely many sizes refute no rate."
        elif end and end.trend is Trend.GROWING:
            finding.summary = f"{name} {moves} {end.toward}"
            finding.failure = f"Instances need an ever more extreme {name} {end.toward}. {self._course(end)}"
        elif end:
            trial.fall_short(f"It cannot be told whether {name} stays bounded {end.toward}. {self._course(end)}")
        elif {it.is_blind for it in self.ends} - {None} == {True}:
            trial.fall_short("No way to the ends of the hypotheses was found. Solve their equations with `let`.")
        elif self.unreached:
            count = self.unreached[0].name
            trial.fall_short(f"No large {count} was found that meets the hypotheses and can be evaluated.")
        elif trend is Trend.UNCLEAR:
            reached = f"{worst.name} = {max(worst.by_size)}{worst.along}"
            trial.fall_short(f"Up to {reached}, the sizes cannot tell whether {name} stays bounded.")
        elif self.spike:
            trial.fall_short(f"{name} stands out at {self.spike}. Such sizes are too rare to be followed further.")
        else:
            finding.summary = f"{name} = {shown(greatest):.4g} was enough" if greatest > 0 else f"any {name} was enough"
            finding.summary += " for these draws" * has_draws + f" from size {self.least} on" * (self.least > 1)
            if worst.name and not worst.names <= self.far_counts:
                trial.remarks.append(f"The sizes reached {worst.name} = {max(worst.by_size)}.")
            return float(f"{shown(max(greatest, 1e-3) * (1e6 if has_draws else 100)):.2g}")
        return None

    @property
    def _greatest_at_ends(self) -> float:
        return max((value for it in self.ends for value, _ in it.levels.values()), default=-math.inf)

    def _by_size(self, trial: Trial, *, has_draws: bool) -> tuple[Trend, Growth]:
        """Return the trend over the sizes, with the sequence that shows it best."""
        growths, trends = self.growths, [self._trend(growth) for growth in self.growths]
        if not growths:
            return Trend.BOUNDED, Growth("", {})
        worst_trend, worst = max(zip(trends, growths, strict=True), key=lambda pair: (pair[0], pair[1].exponent))
        if not has_draws:
            return worst_trend, worst
        constant, trend = self.need.constant, _for_most_draws(growths, trends)
        if not self.end:
            bounded = trends.count(Trend.BOUNDED)
            trial.remarks.append(f"{constant.name} levelled off for {bounded} of {len(trends)} draws of the data.")
        is_for_all = not any(symbol.generic for symbol in constant.depends)
        unsettled = (growth for growth, found in zip(growths, trends, strict=True) if found is not Trend.BOUNDED)
        if is_for_all and trend is Trend.BOUNDED and any(it.trend() is Trend.GROWING for it in unsettled):
            return Trend.UNCLEAR, worst
        return trend, sorted(growths, key=lambda it: it.exponent)[len(growths) // 2]

    def _trend(self, growth: Growth) -> Trend:
        """Return the trend of one sequence, in the light of what the paths to far larger counts have shown."""
        names, last = growth.names, max(growth.by_size)
        trend = growth.trend(self.need.scale) if growth.name else Trend.BOUNDED
        trend = min(trend, Trend.UNCLEAR) if growth in self.late else trend
        if names <= self.far_counts:
            if self.end and names & {count.name for count in self.end.counts}:
                return min(trend, self.end.trend)
            # Paths that settle are believed only if they have seen all that this sequence has.
            is_covered = self._greatest_at_ends >= growth.by_size[last] * (1.01 if trend is Trend.GROWING else 1)
            return Trend.BOUNDED if is_covered else min(trend, Trend.UNCLEAR)
        is_early = bool(growth.name) and last < 4 * self.need.scale
        is_written = any(names & {it.name for it in part.atoms(Typed)} for pair in self.need.quotients for part in pair)
        return Trend.UNCLEAR if is_early and (is_written or trend is Trend.GROWING) else trend

    def _course(self, end: End) -> str:
        last = end.by_depth[max(end.by_depth)]
        furthest = last if last > 0 else max(end.by_depth.values())
        return f"It is {end.example}, and {self.need.as_constant(furthest):.4g} further on."

    def _figures(self) -> list[Figure]:
        need, end, panels = self.need, self.end, []
        name = need.constant.name

        def panel(label: str, series: Series, *, log_x: bool = True) -> Panel:
            finite = [value for value in series.y if math.isfinite(value)]
            is_wide = bool(finite) and max(finite) > 8 * min(finite) > 0
            return Panel(label, f"{'greatest' if need.is_inverted else 'least'} {name}", (series,), "", log_x, is_wide)

        for size in dict.fromkeys(growth.name + growth.along for growth in self.growths if growth.name):
            own = [growth for growth in self.growths if growth.name + growth.along == size]
            # The draws are one series, which a NaN breaks between each two of them.
            x = [place for growth in own for place in (*growth.by_size, math.nan)][:-1]
            y = [need.as_constant(value) for growth in own for value in (*growth.by_size.values(), math.nan)][:-1]
            series = Series(f"{len(own)} draws of the data", x, y) if own[1:] else Series("best found", x, y, "points")
            panels.append(panel(size, series))
        if end and len(end.by_depth) > 1:
            course = {depth: value for depth, value in end.by_depth.items() if value < 1e100}
            digits, y = [depth * math.log10(2) for depth in course], list(map(need.as_constant, course.values()))
            panels.append(panel("digits of the most extreme number", Series(end.toward, digits, y, "points")))
        caption = f"The best constant {name} that fits every instance which the search found."
        title = f"{need.claim_id}: the constant {name}"
        return [Figure(f"constant-{need.claim_id}", title, caption, tuple(panels))] if panels else []


def _for_most_draws(growths: list[Growth], trends: list[Trend]) -> Trend:
    """Return the trend over draws of the data. Some draws take far longer than others to level off."""
    growing, bounded = (trends.count(trend) / len(trends) for trend in (Trend.GROWING, Trend.BOUNDED))
    typical = statistics.median(growth.exponent for growth in growths)
    if growing >= (2 / 3 if typical >= 0.15 else 0.9):
        return Trend.GROWING
    return Trend.BOUNDED if bounded >= 2 / 3 and growing <= 0.1 and typical < 0.05 else Trend.UNCLEAR
