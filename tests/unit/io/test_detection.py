"""Layout detection."""

import pytest

from factloom.errors import InputError
from factloom.io.datasets.splits import read_bags
from tests.support.files import read_triples, write_file


def test_detect_layout_other_files_match_no_layout(tmp_path):
    assert read_triples(write_file(tmp_path / "g.csv", "h|t|r\nAnn|Rome|born\n")) == [
        ("Ann", "born", "Rome")
    ]
    with pytest.raises(InputError, match="not bags in a known layout"):
        read_bags(
            write_file(tmp_path / "x.csv", "Ann was born in Rome long ago.,Ann,Rome,born_in\n")
        )
