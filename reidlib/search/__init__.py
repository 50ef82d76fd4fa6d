"""Search a folder of tracklets for the person in one picture.

`Model` is in `reidlib.search.model`. It is not imported here, since scikit-learn takes longer to load than a
cached search takes to run.
"""

from reidlib.search.gallery import Match, Matches, search

__all__ = ["Match", "Matches", "search"]
