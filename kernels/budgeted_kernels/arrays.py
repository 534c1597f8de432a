"""Plain work on arrays, for devices whose arrays cannot do it themselves."""

from budgeted_kernels.datatypes import Array, Array2, Element, Int, Mask, Real, Work, Writable, Writable2
from budgeted_kernels.language import each, i32, members, teams


def fill_words(work: Work, word: Int, words: Writable[Int]) -> None:
    for i in each(work):
        words[i] = word


def scale_floats(work: Work, factor: Real, floats: Writable[Real]) -> None:
    for i in each(work):
        floats[i] *= factor


def place_rows(work: Work, rows: Array2[Element], places: Array[Int], table: Writable2[Element]) -> None:
    """Copies each row to the start of its place in the table."""
    for row in teams(work):
        for column in members(i32(rows.shape[1])):
            table[places[row], column] = rows[row, column]


def count_marks(work: Work, marks: Array[Mask], counts: Writable[Int]) -> None:
    for i in each(work):
        counts[i] = i32(marks[i])


def list_marks(work: Work, totals: Array[Int], places: Writable[Int]) -> None:
    """From the running totals of `count_marks`."""
    for i in each(work):
        if totals[i] > (totals[i - 1] if i > 0 else 0):
            places[totals[i] - 1] = i
