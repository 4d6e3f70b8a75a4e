"""Notes as entries of YAML files, which people read, edit and keep in git."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import TypeAdapter, ValidationError

from evolve.environment import Environment
from evolve.errors import InputError
from evolve.files import checked_text, read_text
from evolve.knowledge.statements import in_words, note_for
from evolve.notebook import LONGEST_PROCEDURE
from evolve.prompts import Prompts
from evolve.store.forms import Citation, Definition, DerivedTable, Form, Key, Meaning, Reference
from evolve.store.records import Note, key_of

Entry = dict[str, Any]

HEADINGS = {
    "rules.yaml": "Views, rules and definitions, in the order in which they apply. `sql` is what runs, and "
    "`text` only\n# describes it. A definition's code is in definitions/TOOL.py.",
    "meanings.yaml": "What tables and columns mean, and their keys and joins.",
    "words.yaml": "What is known in words alone: facts, terms, procedures and lessons.",
}
_FORM: TypeAdapter[Form] = TypeAdapter(Form)
_OWN = ("id", "kind", "title", "text", "status", "author", "citation", "read_by")
_FORMS = {each.model_fields["form"].default: each for each in get_args(get_args(Form)[0])}


def file_of(note: Note) -> str:
    is_meaning = isinstance(note.form, Meaning | Key | Reference)
    return "meanings.yaml" if is_meaning else "rules.yaml" if note.form else "words.yaml"


def entry_of(prompts: Prompts, note: Note) -> Entry:
    """It leaves out what changes with the data or with use, and words that only repeat the form."""
    own = note.model_dump(mode="json", include=set(_OWN), exclude_defaults=True)
    if isinstance(note.form, Meaning) or note.text == in_words(prompts, note.form):
        del own["text"]
    if note.citation and note.citation.sentence == note.text:
        del own["citation"]["sentence"]
    form = note.form.model_dump(mode="json", exclude_defaults=True) if note.form else {}
    head = {key: own.pop(key) for key in _OWN[:5] if key in own}
    return head | ({"form": note.form.form} if note.form else {}) | form | own


def note_in(env: Environment, entry: Entry) -> Note:
    """An entry needs only its `form` with that form's fields, or a `text`."""
    own = {key: entry[key] for key in _OWN if key in entry}
    fields = {key: value for key, value in entry.items() if key not in _OWN}
    name = fields.get("form", "")
    if fields and not (isinstance(name, str) and name in _FORMS):
        raise InputError(f"its `{next(iter(fields))}` needs a `form` that is one of: {', '.join(_FORMS)}")
    if unknown := [key for key in fields if key not in _FORMS[name].model_fields]:
        raise InputError(f"a {name} has no `{unknown[0]}`. It has {', '.join(_FORMS[name].model_fields)}")
    try:
        form = _FORM.validate_python(fields) if fields else None
        term = getattr(form, "tool", "") or getattr(form, "name", "")
        text = own.get("text") or in_words(env.catalog.prompts, form) or term
        title = own.get("title") or (term.replace("_", " ") if isinstance(form, Definition) else "")
        made = note_for(env.catalog, form, Citation(origin="", sentence=""), "user", str(title or term))
        kind = made.kind if form else "fact"
        if isinstance(form, DerivedTable) and not title:
            kind = "view"
        key = made.id if form else key_of(env.name, own.get("kind", kind), str(title or text).casefold())[:8]
        if isinstance(own.get("citation"), dict):
            own["citation"] = {"sentence": text} | own["citation"]
        usual = {"id": key, "kind": kind, "author": "user", "title": title}
        note = Note.model_validate(usual | own | {"source": env.name, "text": text, "form": form})
    except ValidationError as error:
        fault = error.errors()[0]
        place = [each for each in fault["loc"] if each != name or len(fault["loc"]) == 1]
        raise InputError(f"`{'.'.join(map(str, place))}`: {fault['msg']}") from None
    checked_text(note.text, "its text", LONGEST_PROCEDURE)
    if note.kind == "document" or (not form and note.kind in ("rule", "view")):
        raise InputError(f"a {note.kind} cannot be given in words alone. Leave out `kind`, or add a `form`")
    return note


class _Dumper(yaml.SafeDumper):  # type: ignore[misc]
    def represent_str(self, text: str) -> Any:
        """Text of several lines keeps them. YAML's other line breaks survive only as escapes."""
        style = '"' if any(each in text for each in "\x85\u2028\u2029") else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(heading: str, entries: list[Entry]) -> str:
    dumped = (
        yaml.dump([each], Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)
        for each in entries
    )
    # A text that ends in line breaks makes the dumper close its document.
    parts = [each.removesuffix("...\n") if each.endswith("\n...\n") else f"{each}\n" for each in dumped]
    return f"# {heading}\n\n{''.join(parts)}"


def read_entries(path: Path) -> Iterator[tuple[str, Entry]]:
    """Each with its file and line. Every value is text, so that `no` and `007` stay as they were typed."""
    text = read_text(path)
    try:
        if any(isinstance(each, yaml.AliasToken) for each in yaml.scan(text, yaml.BaseLoader)):
            raise InputError(f"{path} uses a YAML alias. Put quotes around a value that starts with *.")
        root = yaml.compose(text, yaml.BaseLoader)
        for node in [] if root is None else root.value if isinstance(root, yaml.SequenceNode) else [root]:
            place = f"{path}, line {node.start_mark.line + 1}"
            if not isinstance(entry := _plain(node, path), dict):
                raise InputError(f"{place}: an entry starts with `- ` and has fields, such as `text: ...`.")
            yield place, {key: value for key, value in entry.items() if value != ""}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not valid YAML.") from None


def _plain(node: Any, path: Path) -> Any:
    """A field that is given twice is refused: a forgotten `- ` would make one entry of two."""
    if isinstance(node, yaml.SequenceNode):
        return [_plain(each, path) for each in node.value]
    if not isinstance(node, yaml.MappingNode):
        if any(each == "\0" or "\ud800" <= each <= "\udfff" for each in node.value):
            raise InputError(f"{path}, line {node.start_mark.line + 1}: not UTF-8 text.")
        return node.value
    fields = {}
    for key, value in node.value:
        if (name := str(_plain(key, path))) in fields:
            raise InputError(f"{path}, line {key.start_mark.line + 1}: `{name}` is given twice in one entry.")
        fields[name] = _plain(value, path)
    return fields
