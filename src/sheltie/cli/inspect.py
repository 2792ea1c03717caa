"""``sheltie inspect``."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import sheltie
from sheltie.cli.shared import options
from sheltie.cli.shared.options import ModelOptions
from sheltie.cli.shared.output import Output, show_notes, show_tables
from sheltie.display.table import Table
from sheltie.errors import InputError
lazy from sheltie.formats.root.histograms import RootFile
lazy from sheltie.results.record import plain

BLINDED = "The events are not shown, since any of these histograms may be the data."


@click.command("inspect")
@options.model_options()
@options.output_options(without=["plot"])
def command(source: ModelOptions, output: Output) -> None:
    """Show a model's channels, samples and parameters, and what may spoil its fits.

    For a ROOT file without --signal, --background or --data, list its histograms.
    """
    path = source.paths[0]
    is_bare = replace(source, blind=False, blind_channel=()) == ModelOptions((path,))
    if is_bare and Path(path).suffix.lower() == ".root":
        _list_histograms(path, source.blind or bool(source.blind_channel), output.as_json)
    else:
        output.show(sheltie.summarise(source.load()))


def _list_histograms(path: str, is_blinded: bool, as_json: bool) -> None:
    entries: list[dict[str, Any]] = []
    notes = [BLINDED] * is_blinded
    with RootFile(path) as file:
        for key in file.keys:
            try:
                histogram = file.histogram(key)
            except InputError as error:  # one bad histogram should not hide the others
                notes.append(f"{error}.")
                continue
            entries.append(
                {
                    "name": key,
                    "class": file.class_name(key),
                    "bins": [len(edges) - 1 for edges in histogram.axes],
                    "range": [[edges[0], edges[-1]] for edges in histogram.axes],
                    "events": None if is_blinded else histogram.values.sum(),
                    "sumw2": histogram.has_sumw2,
                }
            )
    if as_json:
        content = {"version": sheltie.__version__, "notes": notes, "histograms": entries}
        click.echo(json.dumps(plain(content), indent=2, allow_nan=False))
    else:
        show_tables([_table(path, entries)])
    show_notes(notes)


def _table(path: str, entries: list[dict[str, Any]]) -> Table:
    rows = [
        [
            *(entry["name"], entry["class"], " × ".join(map(str, entry["bins"]))),
            " × ".join(f"[{low:g}, {high:g}]" for low, high in entry["range"]),
            *(entry["events"], "yes" if entry["sumw2"] else "no"),
        ]
        for entry in entries
    ]
    header = ["name", "class", "bins", "range", "events", "Sumw2"]
    hint = "Make a model of them with --signal, --background and --data, or with a config."
    return Table(f"Histograms in {path}", header, rows, [hint if rows else "There are none."])
