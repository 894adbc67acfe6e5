import random

import pytest

from egor_scrapy.job.store.linesort import sorted_lines


@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 4200])
@pytest.mark.parametrize("memory", [1, 500, 10**6])
def test_lines_come_out_in_order_however_many_runs_they_take(tmp_path, count, memory):
    draw = random.Random(count)
    lines = [b"%x\r \n" % draw.randrange(1000) for _ in range(count)]
    assert list(sorted_lines(lines, tmp_path, memory)) == sorted(lines)
    assert not any(tmp_path.iterdir())
