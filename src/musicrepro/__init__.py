"""Two studies of learning from listeners' feedback, rerun claim by claim."""

import musicrepro.compute.source_hash  # noqa: F401  # first, so that it sees the files before any other is imported
