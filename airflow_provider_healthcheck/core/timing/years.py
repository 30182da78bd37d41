"""The years in which slots can be worked out."""

from datetime import date


def check_not_far_off(day: date) -> date:
    if not 1970 < day.year < 3000:
        raise ValueError(f"{day} is too far off. Write a day on which a delivery is expected, as in 2027-01-04.")
    return day
