"""What a feature means to the user."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Term:
    """One feature: (the user's value - centre) / scale, or the indicator of one level of a column."""

    name: str  # COLUMN or COLUMN=LEVEL
    column: str
    centre: float = 0.0
    scale: float = 1.0
    is_level: bool = False  # a column's level indicators sum to 1 in every row
    is_reference: bool = False  # the level that the column's other levels are compared with
    share: float = 0.0  # of the training rows at this level. A row's contribution is measured from it
    is_date: bool = False  # the user's value is in days since 1970-01-01
