"""HistFactory's XML files with their ROOT histograms, read as ROOT's ``hist2workspace`` does.

Parameters have ROOT's names: ``Lumi``, ``alpha_NAME``, ``gamma_NAME[bin]`` and
``gamma_stat_CHANNEL[bin]``.
"""

from collections.abc import Mapping
from pathlib import Path

from sheltie.formats.files import naming
from sheltie.formats.histfactory_xml.channel_files import ChannelReader
from sheltie.formats.histfactory_xml.elements import Element, read_xml
from sheltie.formats.histfactory_xml.paths import Finder
from sheltie.formats.histfactory_xml.top_file import Measurement
from sheltie.formats.interpolation import interpolation_codes
from sheltie.formats.root.histograms import RootFiles
from sheltie.model import Model


def read_histfactory_xml(
    path: Path, *, measurement: str | None = None, interpolation: Mapping[str, str] | None = None
) -> Model:
    """The model of the top-level file at `path`, for the named `measurement` or else the first."""
    top = read_xml(path, "Combination")
    notes: list[str] = []
    chosen = Measurement(top, measurement, notes)
    finder = Finder(path, notes)
    elements: dict[str, Element] = {}
    for entry in top.all("Input"):
        element = read_xml(finder.find(entry.text.strip(), entry.place), "Channel")
        if elements.setdefault(element.word("Name"), element) is not element:
            raise entry.place.error(f"a second channel is called '{element.word('Name')}'")
    with RootFiles(like_root=True) as files:
        reader = ChannelReader(chosen, interpolation_codes(interpolation), finder, files, notes)
        # ROOT joins the channels by name, so the first of those declares what they share.
        by_name = {name: reader.read(elements[name]) for name in sorted(elements)}
        notes += files.notes
    channels = [by_name[name] for name in elements]
    settings = chosen.settings(channels)
    with naming(path):
        return Model(channels, poi=chosen.poi, settings=settings, notes=notes)
