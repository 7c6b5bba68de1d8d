"""matplotlib's Axes, less the making of an object for each tick, which was half a figure's time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis, YAxis
from matplotlib.backend_bases import RendererBase
from matplotlib.ticker import NullLocator

_TICK_LISTS = ("majorTicks", "minorTicks")
_ROUNDING = 1e-9


class _OneTick(Axis):
    """It draws one tick at each place in turn, until a user asks for the ticks themselves."""

    @contextmanager
    def _making_no_tick(self) -> Iterator[None]:
        """matplotlib makes a list of ticks on first use, with the settings of that moment."""
        unmade = [name for name in _TICK_LISTS if name not in vars(self)]
        vars(self).update({name: [] for name in unmade})
        try:
            yield
        finally:
            for name in unmade:
                vars(self).pop(name, None)

    def set_tick_params(self, *arguments: Any, **settings: Any) -> None:
        with self._making_no_tick():
            super().set_tick_params(*arguments, **settings)

    def set_clip_path(self, *arguments: Any, **settings: Any) -> None:
        with self._making_no_tick():
            super().set_clip_path(*arguments, **settings)

    def draw(self, renderer: RendererBase) -> None:
        if not self.get_visible():
            return
        places, formatter = list(self.get_majorticklocs()), self.get_major_formatter()
        labels = formatter.format_ticks(places)
        has_minor_ticks = not isinstance(self.get_minor_locator(), NullLocator)
        ticks = self.majorTicks
        self.set_clip_path(self.axes.patch)
        if len(ticks) > 1 or has_minor_ticks or formatter.get_offset():
            super().draw(renderer)
            return
        low, high = sorted(self.get_view_interval())
        tick, slack = ticks[0], _ROUNDING * (high - low)
        for place, label in zip(places, labels, strict=True):
            if low - slack <= place <= high + slack:
                tick.update_position(place)
                tick.label1.set_text(label)
                tick.label2.set_text(label)
                tick.draw(renderer)
        self.label.draw(renderer)


class _QuickX(_OneTick, XAxis): ...


class _QuickY(_OneTick, YAxis): ...


class QuickAxes(Axes):
    """The places of its axes' labels must be set."""

    def _init_axis(self) -> None:
        """The method that matplotlib's guide to projections has a subclass replace."""
        self.xaxis, self.yaxis = _QuickX(self, clear=False), _QuickY(self, clear=False)
        for side in ("bottom", "top"):
            self.spines[side].register_axis(self.xaxis)
        for side in ("left", "right"):
            self.spines[side].register_axis(self.yaxis)
