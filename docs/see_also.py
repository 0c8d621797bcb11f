"""A griffe extension for the site: the names under See Also become links."""

import re
from pathlib import Path

import griffe

PAGES = "\n".join(page.read_text("utf-8") for page in Path(__file__).parent.glob("api/*.md"))
ENTRIES = {name: path for path, name in re.findall(r"^::: (\S+\.(\w+))$", PAGES, re.MULTILINE)}


class SeeAlso(griffe.Extension):
    """The strict build fails on a name that leads nowhere."""

    def on_object(self, *, obj: griffe.Object, **_: object) -> None:
        """Rewrite the section as a list."""
        for section in obj.docstring.parsed if obj.docstring else []:
            if (
                isinstance(section, griffe.DocstringSectionAdmonition)
                and section.title == "See Also"
            ):
                rows = re.findall(r"(.+?) : (.+)", section.value.contents)
                section.value.contents = "\n".join(
                    f"- {', '.join(link(name, obj) for name in names.split(', '))}: {meaning}"
                    for names, meaning in rows
                )


def link(name: str, source: griffe.Object) -> str:
    """A name is a method of the same class, or else begins with an entry of the reference."""
    owner = source if source.is_class else source.parent
    if owner.is_class and name in owner.all_members and name != source.name:
        return f"[`{name}`][{owner.all_members[name].canonical_path}]"
    first, dot, member = name.partition(".")
    return f"[`{name}`][{ENTRIES[first]}{dot}{member}]"
