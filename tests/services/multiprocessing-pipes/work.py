"""The two ways to do without a pool's semaphores."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor


def work(pipe):
    pipe.send([abs(number) for number in pipe.recv()])


if __name__ == "__main__":
    ours, theirs = multiprocessing.Pipe()
    worker = multiprocessing.Process(target=work, args=[theirs])
    worker.start()
    ours.send([-1, -2, 3])
    assert ours.recv() == [1, 2, 3]
    worker.join()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(abs, [-1, -2, 3])) == [1, 2, 3]
