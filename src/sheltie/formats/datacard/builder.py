"""From parsed cards to one model."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sheltie.errors import InputError
from sheltie.formats.datacard.card import DATA, FROM_HISTOGRAM, POI, Card
from sheltie.formats.datacard.columns import (
    Process,
    build_sample,
    list_processes,
    with_floor_applied,
)
from sheltie.formats.datacard.declarations import Declarations
from sheltie.formats.datacard.lower_ends import lower_ends
from sheltie.formats.datacard.mc_statistics import Template, with_statistics
from sheltie.formats.datacard.templates import find_templates
from sheltie.formats.files import naming
from sheltie.formats.root.histograms import Histogram, RootFiles, SharedBins
from sheltie.lists import listed
from sheltie.model import Channel, Model, NormFactor, Sample
from sheltie.model.channels import modifiers_in
from sheltie.model.modifiers import BinErrors
from sheltie.model.resolve import UNBOUNDED
from sheltie.model.validation import check_channels


def build_model(cards: Sequence[Card], mass: str | None) -> Model:
    """The model of all `cards`, which share their parameters by name."""
    if not cards:
        raise InputError("no datacard was given")
    declarations = Declarations(cards)
    notes = [*(note for card in cards for note in card.notes), *declarations.notes]
    channels = []
    with RootFiles(like_root=True) as files:
        for card, prefix in zip(cards, _prefixes(cards, notes), strict=True):
            builder = ChannelBuilder(card, declarations, files, mass, notes)
            for name, processes in list_processes(card).items():
                channels.append(builder.build(name, processes, prefix + name))
        notes += files.notes

    modifiers = list(modifiers_in(channels))
    used = {modifier.name for modifier in modifiers}
    groups = declarations.groups(used)
    if statistics := {m.name: None for m in modifiers if isinstance(m, BinErrors)}:
        groups.setdefault("autoMCStats", list(statistics))
    if idle := [name for name in declarations.settings if name not in used and name != POI]:
        notes.append(f"Parameters that change no yield are left out: {listed(idle)}.")
    settings = [setting for name, setting in declarations.settings.items() if name in used]
    if mass is not None and not any(card.needs_mass for card in cards):
        notes.append("The mass has no effect: no shapes line has $MASS.")
    with naming(", ".join(str(card.path) for card in cards)):
        model = Model(
            channels,
            poi=POI if POI in used else None,
            settings=settings,
            notes=notes,
            groups=groups,
        )
        unbounded = [setting.name for setting in settings if setting.bounds == UNBOUNDED]
        return model.with_settings(lower_ends(model, unbounded)) if unbounded else model


def _prefixes(cards: Sequence[Card], notes: list[str]) -> list[str]:
    """What to put before each card's channel names so that none occurs twice."""
    for path, count in Counter(card.path.resolve() for card in cards).items():
        if count > 1:
            raise InputError(f"{path}: the card is given twice, which would count its data twice")
    names = [name for card in cards for name in card.observations]
    if len(set(names)) == len(names):
        return [""] * len(cards)
    labels = [card.path.stem for card in cards]
    if len(set(labels)) < len(labels):
        labels = [f"ch{number}" for number in range(1, len(cards) + 1)]
    notes.append(
        "The cards have channel names in common. Their channels count as separate regions, and "
        f"are named after their card, as in '{labels[0]}_{names[0]}'."
    )
    return [f"{label}_" for label in labels]


@dataclass(frozen=True, slots=True)
class ChannelBuilder:
    """Builds the channels of one card, and adds to `notes`."""

    card: Card
    declarations: Declarations
    files: RootFiles
    mass: str | None
    notes: list[str]

    def build(self, name: str, processes: Sequence[Process], label: str) -> Channel:
        """The channel that the card calls `name`, and the model `label`."""
        data = self._data(name)
        self._note_repeats(processes)
        bins = SharedBins(data) if data else None
        built = [entry for process in processes if (entry := self._template(process, bins))]
        if not built:
            raise self.card.rate_place.error(f"no process has a yield in channel '{name}'")
        samples = [template.sample for template in built]
        options = self.card.auto_mc_stats.get(name)
        if options and options.threshold >= 0:
            if data is None:
                self.notes.append(f"{options.place}: autoMCStats does nothing for plain counts.")
            samples = with_statistics(built, label, options.threshold)
        if data is None:
            channel = Channel(label, samples, np.array([self.card.observations[name]]))
        else:
            channel = Channel(label, samples, data.values, edges=data.edges)
        with naming(self.card.observation_place):
            check_channels([channel])
        return channel

    def _data(self, channel: str) -> Histogram | None:
        """The observed histogram, or None for a counting channel."""
        stated, place = self.card.observations[channel], self.card.observation_place
        templates = find_templates(self.card, channel, DATA, self.files, self.mass)
        if templates is None:
            if stated == FROM_HISTOGRAM:
                raise place.error(f"channel '{channel}' has neither an observation nor a histogram")
            return None
        data = templates.nominal()
        found = float(data.values.sum())
        if stated != FROM_HISTOGRAM and abs(found - stated) > (0.005 * stated or 0.01):
            raise place.error(
                f"the observation in '{channel}' is {stated:g}, but {data.name} holds {found:g}; "
                "an observation of -1 takes the histogram's"
            )
        self.notes.extend(data.data_notes)
        return data

    def _template(self, process: Process, bins: SharedBins | None) -> Template | None:
        """The sample of `process` with its errors, or None if its histogram is empty."""
        column = process.column
        templates = find_templates(self.card, column.channel, column.process, self.files, self.mass)
        if (templates is None) != (bins is None):
            raise process.place.error(
                f"of {column} and the channel's data, one is a histogram and the other FAKE"
            )
        if templates is None or bins is None:
            sample = build_sample(process, None, None, self.declarations.formulas)
            return Template(with_floor_applied(sample), 0 * sample.yields, 0.0)

        nominal = templates.nominal()
        with naming(templates.shapes.place):
            nominal = bins.match(nominal)
        if column.rate == FROM_HISTOGRAM and not nominal.values.any():
            self.notes.append(f"{nominal.name} is empty, so {column} is left out.")
            return None
        sample = build_sample(process, templates, nominal, self.declarations.formulas)
        self._note_rules(nominal, process)
        errors = nominal.errors * sample.yields.sum() / nominal.values.sum()
        return Template(with_floor_applied(sample), errors, self._weight(process, sample))

    def _note_repeats(self, processes: Sequence[Process]) -> None:
        for process in processes:
            lines = [f"the {line.kind} '{line.name}'" for line, _ in process.entries]
            lines += [f"the rateParam '{line.name}'" for line in process.rate_params]
            for line, count in Counter(lines).items():
                if count > 1:
                    self._note_once(
                        "Lines that repeat a name for one process multiply their factors",
                        f"{line} on {process.column}",
                    )

    def _note_once(self, rule: str, case: str) -> None:
        # A card and its histograms come from one script, so the other cases are alike.
        if not any(note.startswith(rule) for note in self.notes):
            self.notes.append(f"{rule}; the first case is {case}.")

    def _note_rules(self, nominal: Histogram, process: Process) -> None:
        rules = {
            "Under- and overflow are left out": nominal.outside != 0,
            "Negative bins are set to zero, as in Combine": nominal.values.min() < 0,
            "Bins are matched by label, where Combine goes by number": "labels"
            in nominal.remarks(),
            "Without stored errors, autoMCStats takes √(content)": (
                process.statistics is not None and not nominal.has_sumw2
            ),
        }
        for rule, applies in rules.items():
            if applies:
                self._note_once(rule, nominal.name)

    def _weight(self, process: Process, sample: Sample) -> float:
        options = process.statistics
        if options is None or (process.column.is_signal and not options.includes_signal):
            return 0.0
        factors = (m for m in sample.modifiers if isinstance(m, NormFactor))
        return math.prod(map(self.declarations.initial_value, factors))
