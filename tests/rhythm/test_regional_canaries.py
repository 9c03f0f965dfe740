"""A canary that serves only one region, whose users ask for other things than the rest."""

import pytest

from tests.support.files.logs import write_config
from tests.support.simulated.traffic import HELD_OUT, HOUR, VERSIONS, Traffic, at, kinds, write_parquet

CANARY, ROLLOUT = at(22, 10), at(25, 10)


def in_regions(traffic):
    in_europe = traffic.some(0.15)
    return traffic.spoiled(in_europe, share=0.4), in_europe


@pytest.mark.parametrize("baseline", [VERSIONS, {"learn": "7d"}], ids=["given", "learned"])
@pytest.mark.parametrize("is_broken", [False, True])
def test_it_pages_only_if_it_differs_from_its_region(tmp_path, baseline, is_broken):
    (log, in_europe), (held_out, held_out_in_europe) = in_regions(Traffic.of(30, per_hour=600)), in_regions(HELD_OUT)
    is_new = (in_europe & log.between(CANARY)) | log.between(ROLLOUT)
    log = log.served_by_v2(is_new).spoiled(is_new & is_broken, answer=0)
    write_parquet(tmp_path / "log.parquet", log.columns() | {"europe": in_europe})
    write_parquet(tmp_path / "baseline.parquet", held_out.columns() | {"europe": held_out_in_europe})
    model = {"baseline": baseline, "predictions": {"file": "log.parquet"}, "segments": ["europe"]}
    found = kinds(write_config(tmp_path, {"m": model}), CANARY, CANARY + 6 * HOUR if is_broken else at(30), 3 * HOUR)
    assert [kind.partition(":")[0] for kind in found[:1]] == ["page"] * is_broken
