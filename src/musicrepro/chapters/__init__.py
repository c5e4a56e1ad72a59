"""One module a chapter, each with its `ChapterSpec` as ``SPEC``. Published values appear only here."""

import pkgutil
from collections.abc import Iterable
from importlib import import_module

from musicrepro.chapters.rules import Claim
from musicrepro.chapters.spec import ChapterSpec
from musicrepro.datasets.edition_types import Input

_MODULES = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]

#: Every chapter, in alphabetical order. ``_toc.yml`` gives the reading order.
CHAPTERS: dict[str, ChapterSpec] = {
    module.SPEC.name: module.SPEC for module in _MODULES if hasattr(module, "SPEC")
}


def get_claims(*chapters: str) -> list[Claim]:
    """Return the claims that these chapters test."""
    return [claim for name in chapters if name in CHAPTERS for claim in CHAPTERS[name].claims]


def get_inputs(chapters: Iterable[str]) -> set[Input]:
    """Return the kinds of data that these chapters read."""
    return {kind for name in chapters if (kind := CHAPTERS[name].input)}
