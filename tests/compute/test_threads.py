import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from musicrepro.compute.threads import limit_blas_threads, open_block_mapper


def get_blas_thread_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_blas_threads():
    with threadpool_limits(2):
        yield


def test_nested_limit_yields_callers_count_and_is_restored_after_error():
    with pytest.raises(ZeroDivisionError), limit_blas_threads(), limit_blas_threads() as thread_count:
        assert thread_count == 2
        assert get_blas_thread_counts() == {1}
        raise ZeroDivisionError
    assert get_blas_thread_counts() == {2}


@pytest.mark.parametrize("use_threads", [False, True])
def test_blocks_are_mapped_in_order(use_threads):
    with open_block_mapper(use_threads=use_threads) as map_blocks:
        results = map_blocks(lambda block: ("abcde"[block], threading.current_thread()), 5, 2)
    assert [text for text, _ in results] == ["ab", "cd", "e"]
    assert all((thread is not threading.current_thread()) == use_threads for _, thread in results)
