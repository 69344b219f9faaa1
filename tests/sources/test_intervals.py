from itertools import islice

from ullage.sources.intervals import Intervals


def test_retries_double_up_to_a_limit_and_differ_between_consoles():
    first, second = (list(islice(Intervals(first_retry=1, longest_retry=8).backoff(), 6)) for _ in range(2))
    assert all(most / 2 <= wait <= most for wait, most in zip(first, [1, 2, 4, 8, 8, 8], strict=True))
    assert first != second
