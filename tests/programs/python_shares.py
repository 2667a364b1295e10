"""Three functions make 50%, 30% and 20% of the reads, in two threads of each of two processes."""

import os
import threading

FILE = os.open(__file__, os.O_RDONLY)


def half():
    for _ in range(5_000):
        os.pread(FILE, 1, 0)


def most_of_the_rest():
    for _ in range(3_000):
        yield os.pread(FILE, 1, 0)


def fifth():
    for _ in range(2_000):
        os.pread(FILE, 1, 0)


def work():
    for _ in range(3):
        half()
        list(most_of_the_rest())
        fifth()


child = os.fork()
thread = threading.Thread(target=work)
thread.start()
work()
thread.join()
if child:
    os.wait()
