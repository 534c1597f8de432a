import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from budgeted_gs.budget import parse_budget, parse_count, parse_size
from budgeted_gs.errors import BudgetedError


@pytest.mark.parametrize(
    ("spellings", "kind", "amount", "label"),
    [
        (["25%", " 25 % ", "25.0%", "25 percent", "\uff12\uff15\uff05"], "share", 0.25, "25pct"),
        (["12.5%", "12,5 %", "12.500%"], "share", 0.125, "12.5pct"),
        (["500k", "500 k", "500K", "500\u00a0k", "500k splats"], "count", 500_000, "500k"),
        (["1.5M", "1,5m", "1.5 million"], "count", 1_500_000, "1.5M"),
        (
            ["1500000", "1,500,000", "1.500.000", "1 500 000", "1_500_000", "1'500'000", "1.5e6"],
            "count",
            1_500_000,
            "1500000",
        ),
        (["250,000", "250 000 splats"], "count", 250_000, "250000"),
        (["0.250M", ".25m"], "count", 250_000, "0.25M"),
        (["1.001k"], "count", 1001, "1.001k"),
        (["200MB", "200mb", "200 Mb"], "bytes", 200_000_000, "200MB"),
        (["2 GB"], "bytes", 2_000_000_000, "2GB"),
        (["1,024.5 MB", "1.024,5MB"], "bytes", 1_024_500_000, "1024.5MB"),
        (["64MiB"], "bytes", 64 << 20, "64MiB"),
        (["30dB", "30 db"], "quality", 30, "30dB"),
    ],
)
def test_budgets_as_people_type_them(spellings, kind, amount, label):
    assert {(b.kind, b.amount, b.label) for b in map(parse_budget, spellings)} == {(kind, amount, label)}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("1,500k", "could mean 1500 or 1.5"),
        ("1.500 MB", "ambiguous"),
        ("250.000", "ambiguous"),
        ("2G", "splats or bytes"),
        ("0.25", "add a unit"),
        ("0", "outside 1 to"),
        ("3000M", "outside 1 to 2,000,000,000"),
        ("0%", "above 0%"),
        ("101%", "at most 100%"),
        ("500dB", "at most 100 dB"),
        ("5 cats", "unknown unit"),
        *((text, "is not a budget") for text in ("", "-5%", "nan", "inf", "1.2.3M", "1e999", "25% 10%", "1 5k")),
    ],
)
def test_unclear_or_impossible_budgets(text, reason):
    with pytest.raises(BudgetedError, match=reason):
        parse_budget(text)


def test_sizes_and_counts():
    assert [parse_size(text) for text in ("512MB", "512m", "0,512 G", "512000000")] == [512_000_000] * 4
    assert parse_count("250 k") == 250_000
    for parse, text, reason in (
        (parse_size, "512", "needs a unit"),
        (parse_size, "5%", "not a size"),
        (parse_count, "5MB", "not a number"),
    ):
        with pytest.raises(BudgetedError, match=reason):
            parse(text)


@settings(max_examples=1000, derandomize=True, database=None, deadline=None)
@given(st.from_regex(r"[0-9.,_' ]{0,8}(e-?\d)? ?(%|k|M|mb|GiB|db|g|)", fullmatch=True) | st.text(max_size=8))
def test_any_text_is_refused_or_has_a_safe_label(text):
    try:
        budget = parse_budget(text)
    except BudgetedError:
        return
    assert budget.amount > 0
    assert budget.label.replace(".", "").isalnum()
