"""The types that declare an edition: its data sources, its protocol, and the verdicts that it may give."""

import functools
import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from musicrepro.datasets.download import RemoteFile, fetch_file, get_data_directory
from musicrepro.datasets.own_methods import read_methods
from musicrepro.datasets.similarity_data import SimilarityData
from musicrepro.errors import InputError
from musicrepro.io.files import hash_file
from musicrepro.similarity.evaluation import as_method
from musicrepro.similarity.folds import TripletFolds
from musicrepro.similarity.methods import ADDITIONAL_METHODS, Method, index_by_name
from musicrepro.similarity.study import Study

#: What a chapter reads. The features come with the votes.
Input = Literal["votes", "features", "ratings"]
INPUTS: tuple[Input, ...] = ("votes", "features", "ratings")


@dataclass(frozen=True)
class Protocol:
    """The size of the experiments. The defaults are the papers'.

    Attributes:
        folds: Cross-validation folds in a repeat.
        repeats: Repeats of the cross-validation.
        sizes: Training set sizes on a learning curve.
        mlr_curve_repeats: Repeats of MLR's curves below the full size; None means all.
        splits: 80/20 splits of the ratings.
        piki_filter: Whether users and songs are filtered as in the Piki paper.
        well_known_from: The popularity at which an artist is well known; None means the training mean.
        split_by: Whether a user's test ratings are drawn at ``"random"``, or are the latest in ``"time"``.
        quick: Whether chapters also shrink their grids and sweeps.
    """

    folds: int = 10
    repeats: int = 4
    sizes: int = 20
    mlr_curve_repeats: int | None = None
    splits: int = 5
    piki_filter: bool = True
    well_known_from: float | None = None
    split_by: Literal["random", "time"] = "random"
    quick: bool = False


@dataclass(frozen=True)
class Source[Data]:
    """The files and the reader of one data set.

    Attributes:
        label: Its name on pages and figures.
        read: The reader, which takes the data directory.
        downloads: The files that must be in that directory.
        other_inputs: Optional files or directories, by name, absolute or relative to the data directory.
        short_name: Its name in a table header.
        read_votes: A reader of everything but the features, which does not need the ``feature_files``.
        feature_files: The paths of those ``downloads`` that only the features need.
        description: What was judged and how, as a noun phrase.
    """

    label: str
    read: Callable[[Path], Data]
    downloads: tuple[RemoteFile, ...] = ()
    other_inputs: Mapping[str, str | Path] = field(default_factory=dict)
    short_name: str = "your data"
    read_votes: Callable[[Path], Data] | None = None
    feature_files: tuple[str, ...] = ()
    description: str = ""

    def drop_features(self) -> Source[Data]:
        """Return the source of the votes alone, if they can be read without the features."""
        if self.read_votes is None:
            return self
        downloads = tuple(file for file in self.downloads if file.path not in self.feature_files)
        return replace(self, read=self.read_votes, downloads=downloads)

    def download_files(self) -> None:
        """Download the files that are absent, and verify all checksums."""
        for file in self.downloads:
            fetch_file(file)

    def compute_checksums(self) -> dict[str, str]:
        """Return the SHA-256 of every input that exists."""
        inputs = {file.path: file.path for file in self.downloads} | dict(self.other_inputs)
        paths = {name: get_data_directory() / path for name, path in inputs.items()}
        return {name: _hash_path(path) for name, path in paths.items() if path.exists()}

    def load_data(self) -> Data:
        """Download the files, and read them."""
        self.download_files()
        return self.read(get_data_directory())


def _hash_path(path: Path) -> str:
    """Return the SHA-256 of a file, or of the names and contents of a directory's visible files."""
    if not path.is_dir():
        return hash_file(path)
    checksums = {file.name: hash_file(file) for file in path.glob("[!.]*") if file.is_file()}
    return hashlib.sha256(repr(sorted(checksums.items())).encode()).hexdigest()


@dataclass(frozen=True)
class Edition:
    """The data and protocol of one book, and the verdicts that it may give.

    Attributes:
        role: Which verdicts it gives on the papers' claims; None gives none.
        lacks: For each requirement in a claim's ``needs``, why this data does not meet it.
        stands_for: For each of its feature groups that has another name in the paper, that name.
        methods: A Python file that defines further ``LEARNERS`` or ``RECOMMENDERS``.
        simulated: Whether its data is simulated.
        analogous_groups: The paper's feature groups that this data only resembles. Claims about them
            get no verdict.
        splitter: The class of its inductive folds. None chooses the one that suits the votes.
        skipped_chapters: For each chapter that does not suit this data, the reason.
        extra_chapters: Chapters that run only in the editions that name them here.
        title: The title of the report on a user's files.
        group_by: The column of the ratings that assigns items to groups, in place of popularity.
    """

    name: str
    similarity_source: Source[SimilarityData] | None
    ratings_source: Source[pd.DataFrame] | None
    protocol: Protocol = Protocol()
    role: Literal["reproduction", "replication"] | None = None
    lacks: Mapping[str, str] = field(default_factory=dict)
    stands_for: Mapping[str, str] = field(default_factory=dict)
    methods: Path | None = None
    simulated: bool = False
    analogous_groups: tuple[str, ...] = ()
    splitter: type[TripletFolds] | None = None
    skipped_chapters: Mapping[str, str] = field(default_factory=dict)
    extra_chapters: tuple[str, ...] = ()
    title: str | None = None
    group_by: str | None = None

    @property
    def quick(self) -> bool:
        """Whether it runs the reduced protocol of ``--quick``."""
        return self.protocol.quick

    def get_sources(self, inputs: Collection[Input] = INPUTS) -> list[Source[Any]]:
        """Return the sources of these kinds of data."""
        sources: list[Source[Any]] = []
        if self.similarity_source and "features" in inputs:
            sources.append(self.similarity_source)
        elif self.similarity_source and "votes" in inputs:
            sources.append(self.similarity_source.drop_features())
        if self.ratings_source and "ratings" in inputs:
            sources.append(self.ratings_source)
        return sources

    def download_inputs(self, inputs: Collection[Input] = INPUTS) -> None:
        """Download these kinds of data. The features, which may take hours, come last."""
        small_inputs = [kind for kind in inputs if kind != "features"]
        for source in self.get_sources(small_inputs) + self.get_sources(inputs):
            source.download_files()

    def fetch_inputs(self, inputs: Collection[Input] = INPUTS) -> dict[str, str]:
        """Download what is absent, and return the SHA-256 of every input file."""
        self.download_inputs(inputs)
        checksums = {
            name: digest
            for source in self.get_sources(inputs)
            for name, digest in source.compute_checksums().items()
        }
        return checksums | ({"method": hash_file(self.methods)} if self.methods else {})

    def get_private_paths(self) -> list[Path]:
        """Return the paths of the user's files, whose directories a published page must not name."""
        inputs = [path for source in self.get_sources() for path in source.other_inputs.values()]
        return [path for path in (*inputs, self.methods) if isinstance(path, Path)]

    def get_data_label(self, inputs: Collection[Input] = INPUTS) -> str:
        """Return how pages and figures name these kinds of data."""
        return "; ".join(source.label for source in self.get_sources(inputs))

    def similarity(self) -> SimilarityData:
        """Return the votes and the features."""
        return self._similarity

    def votes(self) -> SimilarityData:
        """Return the same as `similarity`, but without features if those need a large download."""
        source = self.similarity_source
        return source.drop_features().load_data() if source and source.read_votes else self.similarity()

    @functools.cached_property
    def _similarity(self) -> SimilarityData:
        if self.similarity_source is None:
            raise InputError(f"The {self.name} edition has no similarity votes.")
        return self.similarity_source.load_data()

    def ratings(self) -> pd.DataFrame:
        """Return the ratings, unfiltered."""
        if self.ratings_source is None:
            raise InputError(f"The {self.name} edition has no ratings.")
        return self.ratings_source.load_data()

    def study(self) -> Study:
        """Return the similarity study on all features combined, with this edition's folds."""
        protocol = self.protocol
        study = self.similarity().study(protocol.folds, protocol.repeats, self.splitter)
        return replace(study, n_sizes=protocol.sizes, mlr_curve_repeats=protocol.mlr_curve_repeats)

    def learners(self) -> dict[str, Method]:
        """Return the learners that join the paper's in every comparison, by name."""
        own_learners = read_methods(self.methods)["LEARNERS"] if self.methods else {}
        return index_by_name(*ADDITIONAL_METHODS) | {
            name: as_method(learner) for name, learner in own_learners.items()
        }

    def recommenders(self) -> dict[str, Any]:
        """Return the user's own recommenders, by name."""
        return read_methods(self.methods)["RECOMMENDERS"] if self.methods else {}
