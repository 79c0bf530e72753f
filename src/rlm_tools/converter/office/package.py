"""The ZIP container of an Office file: its XML parts and the relationships between them."""

import io
import posixpath
import zipfile
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote

from lxml import etree

from rlm_tools.errors import UnreadableFileError

Element: TypeAlias = Any  # lxml has no type annotations.

# Office files compress 5 to 30 times; a decompression bomb compresses about 1,000 times.
MAX_COMPRESSION_RATIO = 100
UNCHECKED_BYTES = 32 << 20
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_EMBEDDED_OBJECT_KINDS = {"oleObject", "package", "aFChunk"}
_XML_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)


class Relationship(NamedTuple):
    kind: str
    """The last segment of the type URI, which is the same in Strict and Transitional files."""
    part_name: str


class Package:
    """Appends to `omissions` a description of each part that cannot be read."""

    def __init__(self, data: bytes, omissions: list[str]) -> None:
        if data.startswith(_OLE_SIGNATURE):
            raise UnreadableFileError("encrypted, or in the Office format from before 2007")
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        # zipfile never returns more than the declared size of a member.
        uncompressed_bytes = sum(member.file_size for member in self._archive.infolist())
        if uncompressed_bytes > UNCHECKED_BYTES + MAX_COMPRESSION_RATIO * len(data):
            raise UnreadableFileError(f"expands more than {MAX_COMPRESSION_RATIO} times")
        self._omissions = omissions
        self._member_names = {name.lower(): name for name in self._archive.namelist()}  # Part names ignore case.
        self._replaced_members: dict[str, bytes] = {}

    def find_main_part(self) -> str:
        return self.find_related_parts("", "officeDocument")[0]

    def read_part(self, part_name: str) -> bytes:
        return self._archive.read(self._member_names[part_name.lower()])

    def parse_part(self, part_name: str) -> Element:
        """Return the root element, or an empty element after recording the part as unreadable."""
        try:
            return etree.fromstring(self.read_part(part_name), _XML_PARSER)
        except (KeyError, etree.XMLSyntaxError):
            self._omissions.append(f"{part_name} is missing or corrupt")
            return etree.Element("unreadable")

    def read_relationships(self, part_name: str) -> dict[str, Relationship]:
        """Return the relationships from `part_name` to other parts, by id."""
        directory, file_name = posixpath.split(part_name)
        relationships_part = posixpath.join(directory, "_rels", file_name + ".rels")
        if relationships_part.lower() not in self._member_names:
            return {}
        relationships = {}
        for element in self.parse_part(relationships_part):
            if element.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", directory, element.get("Target", "")))[1:]
                if target.lower() not in self._member_names:
                    target = unquote(target)
                relationships[element.get("Id")] = Relationship(element.get("Type", "").rpartition("/")[2], target)
        return relationships

    def find_related_parts(self, part_name: str, *kinds: str) -> list[str]:
        return [related.part_name for related in self.read_relationships(part_name).values() if related.kind in kinds]

    def report_embedded_objects(self, part_name: str) -> None:
        if self.find_related_parts(part_name, *_EMBEDDED_OBJECT_KINDS):
            self._omissions.append("embedded files are not read")

    def replace_part(self, part_name: str, root: Element) -> None:
        if member_name := self._member_names.get(part_name.lower()):
            self._replaced_members[member_name] = etree.tostring(root, xml_declaration=True, encoding="UTF-8")

    def serialize(self) -> io.BytesIO:
        """Return the archive with the replaced parts, uncompressed."""
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            for name in self._member_names.values():
                archive.writestr(name, self._replaced_members.get(name) or self._archive.read(name))
        stream.seek(0)
        return stream


def get_local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def get_relationship_id(element: Element, attribute: str = "id") -> str:
    """Return the value of the namespaced `attribute`, such as `r:id`."""
    return next((str(value) for name, value in element.items() if name.endswith("}" + attribute)), "")


def replace_element(element: Element, replacements: list[Element]) -> None:
    for replacement in replacements:
        element.addprevious(replacement)
    element.getparent().remove(element)


def resolve_alternate_content(root: Element) -> None:
    """Replace each `mc:AlternateContent` with one branch, so that its text occurs once.

    The first choice is used if it has text or a graphic, because the fallback is often only an image of it.
    """
    for element in reversed(list(root.iter("{*}AlternateContent"))):
        branch = element.find("{*}Choice")
        if branch is None or next(branch.iter("{*}t", "{*}graphicData"), None) is None:
            branch = element.find("{*}Fallback")
        replace_element(element, [] if branch is None else list(branch))
