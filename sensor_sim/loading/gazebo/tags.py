"""Reading <gazebo> tags, and remembering which of them nobody read."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

from sensor_sim.loading.gazebo.extensions import plain
from sensor_sim.loading.urdf.elements import parse_numbers


class Tags:
    """An element. A path such as `scan/horizontal/samples` finds its tags in any spelling; the first given wins."""

    def __init__(self, element: Element, read: set[Element] | None = None) -> None:
        self.element, self._read = element, set() if read is None else read

    def __bool__(self) -> bool:
        return bool(self.element.tag)

    def all(self, tag: str) -> list["Tags"]:
        return [Tags(child, self._read) for child in self.element if plain(child.tag) == plain(tag)]

    def section(self, *paths: str) -> "Tags":
        """An empty, false one if there is none."""
        for path in paths:
            found = [self]
            for tag in path.split("/"):
                found = [child for parent in found for child in parent.all(tag)]
            if found:
                return found[0]
        return Tags(Element(""), self._read)

    def text(self, *paths: str) -> str:
        self.accept(*paths)
        return (self.section(*paths).element.text or "").strip()

    def number(self, *paths: str, default: float = 0.0) -> float:
        text = self.text(*paths)
        return parse_numbers(text, 1, f"<{paths[0]}>")[0] if text else default

    def accept(self, *paths: str) -> None:
        """Count these tags, and all within them, as understood."""
        for path in paths:
            parent, _, tag = path.rpartition("/")
            self._read.update(each.element for each in (self.section(parent) if parent else self).all(tag))

    def accept_if(self, path: str, *values: str) -> None:
        """Count the tag as understood if it asks for what is done anyway."""
        if (self.section(path).element.text or "").strip().lower() in values:
            self.accept(path)

    def is_zero(self, path: str) -> bool:
        """Whether the tag is absent, or all of its numbers are 0."""
        return not (self.section(path).element.text or "").strip("0.+-eE \t\n")

    def accept_if_zero(self, *paths: str) -> None:
        self.accept(*filter(self.is_zero, paths))

    def choice(self, path: str, default: str, *others: str) -> str:
        """The tag's word. Any other gives the default, and stays unread."""
        self.accept_if(path, default, *others)
        word = (self.section(path).element.text or "").strip().lower()
        return word if word in others else default

    def accept_whole(self) -> None:
        self._read.update([self.element, *self.element])

    def replaced(self, **tags: Element | str) -> "Tags":
        """A copy with these elements or texts in place of the tags of their names. What it reads is read here too."""
        copy = Element(self.element.tag, self.element.attrib)
        copy.extend(child for child in self.element if plain(child.tag) not in map(plain, tags))
        for tag, value in tags.items():
            if isinstance(value, str):
                SubElement(copy, tag).text = value
            else:
                copy.append(value)
        return Tags(copy, self._read)

    def unread(self) -> Iterator[str]:
        """The paths of the tags within that were not read. A plug-in or sensor that is wholly unread is named once."""
        for child in self.element:
            if child in self._read:
                continue
            name = child.get("filename") or child.get("name")
            label = f"{child.tag} {name!r}" if name and child.tag in ("plugin", "sensor") else child.tag
            if self._read.isdisjoint(child.iter()):
                yield label
            else:
                yield from (f"{label}/{path}" for path in Tags(child, self._read).unread())
