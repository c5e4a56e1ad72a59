"""Match a file's header against the columns that a reader expects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from musicrepro.errors import InputError, format_names

#: The accepted headers of each column, by priority. Headers joined by ``|`` have the same priority.
ColumnAliases = Mapping[str, Sequence[str]]


class MissingColumnError(InputError):
    """No row of a file is a header with the required columns."""


def normalize_column_name(name: str) -> str:
    """Remove case, spacing and punctuation, so that ``User ID`` equals ``user_id``."""
    return "".join(filter(str.isalnum, name.casefold()))


def partition_column_mapping(
    columns: Mapping[str, str] | None, *readers: ColumnAliases
) -> list[dict[str, str]]:
    """Split a mapping from column names to a user's headers into one mapping for each reader.

    Raises:
        InputError: If no reader has one of the names, or a name or header is mapped twice.
    """
    by_alias: dict[str, tuple[int, str]] = {}
    by_name = {}
    for reader_index, aliases in enumerate(readers):
        for name, headers in aliases.items():
            by_alias |= dict.fromkeys(_normalize_aliases("|".join(headers)), (reader_index, name))
            by_name[normalize_column_name(name)] = (reader_index, name)
    targets = by_alias | by_name

    mappings: list[dict[str, str]] = [{} for _ in readers]
    for key, header in (columns or {}).items():
        if normalize_column_name(key) not in targets:
            raise InputError(
                f"--column {key}={header}: no column is known as {key!r}. In NAME=HEADER, NAME is "
                f"one of {', '.join(name for _, name in by_name.values())}."
            )
        reader_index, name = targets[normalize_column_name(key)]
        mapping = mappings[reader_index]
        if name in mapping or header in mapping.values():
            raise InputError(f"--column {key}={header} names a column that another --column has named.")
        mapping[name] = header
    return mappings


def find_columns(header: Sequence[str], name: str) -> list[int]:
    """Return the indices of the columns that a user means by ``name``, preferring exact matches."""
    name = name.strip()
    if not name:
        return [] if header[0] else [0]  # the index column, as pandas and R write it
    key = normalize_column_name(name)
    exact_matches = [index for index, cell in enumerate(header) if cell == name]
    return exact_matches or [index for index, cell in enumerate(header) if normalize_column_name(cell) == key]


@dataclass(frozen=True)
class ColumnSchema:
    """The columns that a reader expects.

    Attributes:
        layouts: The required columns of each accepted layout, by the layout's description.
        aliases: Every column of the reader, required or optional.
        column_mapping: The user's headers, by column name. They override ``aliases``.
    """

    layouts: Mapping[str, Sequence[str]]
    aliases: ColumnAliases
    column_mapping: Mapping[str, str]

    def find_column_indices(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Return the indices in ``header`` that match each column name."""
        column_indices: dict[str, list[int]] = {}
        unmapped = dict(enumerate(map(normalize_column_name, header)))
        for name, user_header in self.column_mapping.items():
            column_indices[name] = [index for index in find_columns(header, user_header) if index in unmapped]
            for index in column_indices[name]:
                del unmapped[index]
        for name in self.aliases.keys() - self.column_mapping:
            for keys in map(_normalize_aliases, self.aliases[name]):
                column_indices[name] = [index for index, key in unmapped.items() if key in keys]
                if column_indices[name]:
                    break
        return column_indices

    def match_layouts(self, header: Sequence[str]) -> list[str]:
        """Return the layouts that ``header`` satisfies, preferring those that need no alias."""
        column_indices = self.find_column_indices(header)
        matches = [
            layout
            for layout, names in self._get_compatible_layouts().items()
            if all(column_indices[name] for name in (*names, *self.column_mapping))
        ]
        keys = set(map(normalize_column_name, [*header, *self.column_mapping]))
        direct_matches = [
            layout for layout in matches if keys.issuperset(map(normalize_column_name, self.layouts[layout]))
        ]
        return direct_matches or matches

    def describe_missing_columns(self, header: Sequence[str]) -> str:
        """Return the ``--column`` options that would complete the layouts closest to ``header``."""
        column_indices = self.find_column_indices(header)
        for name, user_header in self.column_mapping.items():
            if not column_indices[name]:
                return (
                    f"--column {name}={user_header} names no column. The columns are {format_names(header)}."
                )

        matched = {index for indices in column_indices.values() for index in indices}
        unmatched = [name for index, name in enumerate(header) if name and index not in matched]
        examples = f", such as {format_names(unmatched)}" if unmatched else ""
        lines = [f"a column is missing. HEADER below is your name for it{examples}."]
        if not header[0]:
            lines[0] += " For the unnamed first column, leave HEADER empty."
        layouts = self._get_compatible_layouts()
        match_counts = {
            layout: sum(bool(column_indices[name]) for name in names) for layout, names in layouts.items()
        }
        for layout, names in layouts.items():
            if match_counts[layout] == max(match_counts.values()):
                options = [f"--column {name}=HEADER" for name in names if not column_indices[name]]
                lines.append(f"For {layout}, add {' '.join(options)}")
        return "\n  ".join(lines)

    def _get_compatible_layouts(self) -> dict[str, Sequence[str]]:
        """Return the layouts that have every required column in ``column_mapping``."""
        mapped = {name for names in self.layouts.values() for name in names} & self.column_mapping.keys()
        layouts = {layout: names for layout, names in self.layouts.items() if mapped.issubset(names)}
        if not layouts:
            raise InputError(
                f"--column names {format_names(sorted(mapped))}, but no one layout has all of these."
            )
        return layouts


def _normalize_aliases(aliases: str) -> set[str]:
    return set(map(normalize_column_name, aliases.split("|")))
