from datetime import datetime

import pytest

from allennlp_kd.data.cells import tidy
from allennlp_kd.data.dates import PERIODS, order_in, period_of
from allennlp_kd.errors import InputError


@pytest.mark.parametrize(
    "cell",
    [
        *("2020-03-04", "2020/3/4 23:59", "2020-03-04T23:30:00-08:00", "20200304", datetime(2020, 3, 4, 12)),
        *("04/03/2020", "4.3.20", "04-03-2020 1:15 PM", "4 March 2020", "March 4th, 2020", "04-Mar-20"),
        *("Wed Mar 04 20:19:24 +0000 2020", 43894, 43894.5, 1583323200, 1583323200000),
    ],
)
def test_every_usual_form_gives_the_same_periods(cell):
    found = [period_of(tidy(cell), period, "day-first", "here") for period in PERIODS]
    assert found == ["2020-03-04", "2020-03-02", "2020-03", "2020"]


def test_one_clear_date_settles_the_order_of_all():
    assert order_in({"03/04/2020": "", "2020-03-31": ""}) is None
    assert period_of("03/04/2020", "month", order_in({"03/31/2020": ""}), "") == "2020-03"
    assert period_of("03/04/2020", "month", order_in({"31/03/2020": ""}), "") == "2020-04"
    assert [period_of(text, "year", None, "") for text in ("03/04/2020", "2020")] == ["2020"] * 2
    with pytest.raises(InputError, match=r"line 2.*line 9.*different orders"):
        order_in({"31/03/2020": "line 2", "03/31/2020": "line 9"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("03/04/2020", "--dates day-first"),
        ("soon", "not a date"),
        ("2020", "does not tell"),
        ("March 4", "does not tell"),
    ],
)
def test_a_date_that_leaves_doubt_is_a_message(text, expected):
    with pytest.raises(InputError, match=f"line 5: .*{expected}"):
        period_of(text, "month", None, "line 5")
