"""The return type of every reader of a similarity data set."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from musicrepro.similarity.constraints import select_votes
from musicrepro.similarity.feature_tables import get_group_names
from musicrepro.similarity.folds import TripletFolds
from musicrepro.similarity.study import Study
from musicrepro.similarity.votes import Votes

#: For a group of means over segments, the group of k-means centroids over the same segments.
CLUSTERED_GROUPS = {"chroma": "chroma4", "timbre": "timbre4"}


@dataclass(frozen=True)
class SimilarityData:
    """Votes, with the features and metadata of their items.

    Attributes:
        votes: Every usable answer, including those about items without features.
        features: One row per text id, scaled to [0, 1]; a column ``timbre.3`` is in group ``timbre``.
        genres: Binary genre columns by id, for every item whose genres are known.
        names: Display names by id.
        groups: By id, a label (artist, album, laboratory) whose items are held out together, if any.
        counts: The numbers of records that the reader found and excluded, by description, in order.
        notes: Sentences on how this data differs from the paper's.
        raw: ``features`` before scaling. Defaults to ``features``.
        extra_groups: Feature groups that are not part of the paper's feature sets.
        all_votes: If ``votes`` covers a sample of the questions, the votes on all of them.
        embeddings: For each features file of a user, by its stem, the unscaled rows of the voted items.
    """

    votes: Votes
    features: pd.DataFrame
    genres: pd.DataFrame
    names: pd.Series
    groups: pd.Series | None = None
    counts: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    raw: pd.DataFrame = field(default_factory=pd.DataFrame)
    extra_groups: tuple[str, ...] = ()
    all_votes: Votes | None = None
    embeddings: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.raw.empty:
            object.__setattr__(self, "raw", self.features)

    def study(
        self, n_folds: int = 10, n_repeats: int = 4, splitter: type[TripletFolds] | None = None
    ) -> Study:
        """Return the study on the combined features. Votes about an item without features are dropped."""
        features = self.features[self.feature_sets()["combined"]]
        votes = select_votes(self.votes, features.index)
        study = Study.of(votes, features, self.groups, n_folds, n_repeats, self.raw, splitter=splitter)
        return study if self.all_votes is None else study.with_test_votes(self.all_votes)

    def feature_sets(self) -> dict[str, pd.Index]:
        """Return the columns of each feature group, then of their combinations (chapter: features_and_pca).

        A clustered group (``timbre4``) is an alternative to its mean (``timbre``), not an addition.
        """
        column_groups = pd.Index(get_group_names(self.features.columns))
        groups = [group for group in column_groups.unique() if group not in self.extra_groups]
        clustered = {
            base: variant for base, variant in CLUSTERED_GROUPS.items() if {base, variant} <= set(groups)
        }
        base_groups = [group for group in groups if group not in clustered.values()]
        groups_by_set = {group: [group] for group in groups}
        if "genre" in base_groups and len(base_groups) > 2:
            groups_by_set["combined audio"] = [group for group in base_groups if group != "genre"]
        groups_by_set["combined"] = base_groups
        if clustered:
            groups_by_set["combined, clustered"] = [clustered.get(group, group) for group in base_groups]
        return {
            name: self.features.columns[column_groups.isin(members)]
            for name, members in groups_by_set.items()
        }
