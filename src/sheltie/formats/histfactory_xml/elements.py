"""XML files as elements that know their line, checked against HistFactory's schema."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from sheltie.formats.files import read_text
from sheltie.formats.places import Place
from sheltie.model.names import suggest

MAX_SIZE = 64 * 2**20  # far above any channel's file
SOURCE = ("InputFile", "HistoPath", "HistoName")
VARIED = tuple(f"Histo{key}{side}" for key in ("File", "Path", "Name") for side in ("High", "Low"))
ATTRIBUTES = frozendict(
    Combination=("OutputFilePrefix", "Mode"),
    Function=("Name", "Expression", "Dependents"),
    Measurement=("Name", "Lumi", "LumiRelErr", "BinLow", "BinHigh", "Mode", "ExportOnly"),
    ParamSetting=("Val", "Const"),
    ConstraintTerm=("Type", "RelativeUncertainty"),
    Asimov=("Name", "FixParams"),
    Channel=("Name", *SOURCE),
    Data=("Name", *SOURCE),
    StatErrorConfig=("RelErrorThreshold", "ConstraintType"),
    Sample=("Name", "NormalizeByTheory", *SOURCE),
    StatError=("Activate", *SOURCE),
    HistoSys=("Name", "InputFile", *VARIED),
    OverallSys=("Name", "High", "Low"),
    ShapeSys=("Name", "ConstraintType", *SOURCE),
    NormFactor=("Name", "Val", "High", "Low", "Const"),
    ShapeFactor=("Name", "Const"),
)
CHILDREN = frozendict(
    Combination=("Function", "Input", "Measurement"),
    Measurement=("POI", "ParamSetting", "ConstraintTerm", "Asimov"),
    Channel=("Data", "StatErrorConfig", "Sample"),
    Sample=("StatError", "HistoSys", "OverallSys", "ShapeSys", "NormFactor", "ShapeFactor"),
)


@dataclass(slots=True)
class Element:
    """A tag. The methods that read an attribute require it unless they are given a default."""

    tag: str
    attributes: dict[str, str]
    place: Place
    children: list[Element] = field(default_factory=list)
    text: str = ""

    def all(self, tag: str) -> list[Element]:
        return [child for child in self.children if child.tag == tag]

    def at_most_one(self, tag: str) -> Element | None:
        found = self.all(tag)
        if len(found) > 1:
            raise found[1].place.error(f"a second <{tag}> in one <{self.tag}>")
        return found[0] if found else None

    def word(self, key: str, default: str | None = None) -> str:
        value = self.attributes.get(key, "").strip() or default
        if value is None:
            raise self.place.error(f"<{self.tag}> needs the attribute {key}")
        return value

    def number(self, key: str, default: str | None = None) -> float:
        return self.place.number(self.word(key, default), key)

    def choice[T](self, key: str, meanings: Mapping[str, T], default: str | None = None) -> T:
        value = self.word(key, default)
        for name, meaning in meanings.items():
            if name.casefold() == value.casefold():
                return meaning
        raise self.place.error(f"{key} is {value!r}, not one of {', '.join(meanings)}")

    def flag(self, key: str, default: str | None = None) -> bool:
        return self.choice(key, {"True": True, "False": False}, default)


def read_xml(path: Path, top_tag: str) -> Element:
    """The top element. The schema bounds the nesting; DTDs are not read, and entities refused."""
    parser = expat.ParserCreate()
    parser.buffer_text = True
    document = Element("", {}, Place(path))
    stack = [document]

    def here() -> Place:
        return Place(path, parser.CurrentLineNumber)

    def start(tag: str, attributes: dict[str, str]) -> None:
        parent = stack[-1]
        if parent is document and tag != top_tag:
            hint = "; give the file that lists the channels" if tag == "Channel" else ""
            raise here().error(f"the top tag is <{tag}>, not <{top_tag}>{hint}")
        if parent is not document and tag not in (known := CHILDREN.get(parent.tag, ())):
            raise here().error(f"<{tag}> in <{parent.tag}> is not supported{suggest(tag, known)}")
        for key in attributes:
            if key not in (known := ATTRIBUTES.get(tag, ())):
                raise here().error(f"{key} in <{tag}> is not supported{suggest(key, known)}")
        parent.children.append(Element(tag, attributes, here()))
        stack.append(parent.children[-1])

    def add_text(text: str) -> None:
        if stack[-1].tag not in CHILDREN:
            stack[-1].text += text

    def refuse_entity(name: str, *_: object) -> None:
        raise here().error(f"XML entities, such as '{name}', are not supported")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: stack.pop()
    parser.CharacterDataHandler = add_text
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(read_text(path, max_size=MAX_SIZE), True)
    except expat.ExpatError as error:
        reason = expat.ErrorString(error.code)
        raise Place(path, error.lineno).error(f"this is not well-formed XML: {reason}") from None
    return document.children[0]
