"""A glob may match folders."""

import pytest

from tests.support.files.rows import assert_same, read, scored, write

ROWS = scored(30)


@pytest.mark.parametrize("pattern", ["o/dt=*", "o/dt=*/", "o/*", "o/dt=?", "o/**/hour=*", "o/dt=*/**", "[o]"])
def test_the_folders_that_a_glob_matches_are_read(tmp_path, pattern):
    write(tmp_path / "predictions.csv", ROWS)
    write(tmp_path / "o/dt=1/hour=0/a.csv", ROWS[:10])
    write(tmp_path / "o/dt=2/hour=0/a.parquet", ROWS[10:])
    write(tmp_path / "o/dt=2/_temporary/a.csv", ROWS)
    (tmp_path / "o/dt=1_$folder$").touch()
    assert_same(read(tmp_path, predictions={"file": pattern}), read(tmp_path))


def test_an_archive_beside_matching_files_is_not_read(tmp_path):
    write(tmp_path / "o/a.csv", ROWS)
    write(tmp_path / "o/archive/a.csv", ROWS)
    assert read(tmp_path, predictions={"file": "o/*"}).predictions.output.rows == len(ROWS)
